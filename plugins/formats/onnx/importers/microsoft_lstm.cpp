// DynamicQuantizeLSTM, whose weights are bytes of (directions, depth, gates), with scales for each
// direction or for each of their columns.

#include <cstdint>
#include <string_view>
#include <utility>

#include "importers/quantization.hpp"
#include "importers/recurrence.hpp"
#include "importers/steps.hpp"

namespace tenon::onnx_format::byte_lstm {
namespace {

enum Input : uint8_t { kX, kW, kR, kBias, kLengths, kHidden, kCell, kPeepholes, kWScale, kWZero };

constexpr int kRScale = kWZero + 1;
constexpr int kGates = 4;

/// The bytes, scales and zero points of one matrix.
struct Weights {
  Value steps;
  Value scale;
  Value zero;
};

/// The inputs of a `quantized_matmul` of `x`, which is quantised first, by the weights.
Values product_inputs(Value x, const Weights& weights, Value bias = Value()) {
  const Values bytes = x.owner().add({.op = "quantize_dynamic", .inputs = {x}, .output_count = 3});
  return {bytes[0], weights.steps, bytes[2], weights.zero, Value(), bytes[1] * weights.scale, bias};
}

/// From (hidden, cell, what drives the gates, weights) to (hidden, cell, hidden).
Subgraph step_graph(const ImportNode& node) {
  const ImportBuilder body = ImportBuilder(node.builder().raw_builder()).begin_graph();
  const auto input = [&](const char* name, DType dtype = DType::float32) {
    return body.add_input({.name = name, .dtype = dtype});
  };
  const Value hidden = input("hidden");
  const Value cell = input("cell");
  const Value driven = input("driven");
  const DType bytes = node.input(kR).dtype();
  const Weights weights{input("steps", bytes), input("scale"), input("zero", bytes)};

  const Value fed_back = body.call("quantized_matmul", product_inputs(hidden, weights));

  enum : uint8_t { kInputGate, kOutputGate, kForgetGate, kCandidate };
  const Values sums = body.add({.op = "split",
                                .inputs = {driven + fed_back},
                                .arguments = {{"count", kGates}, {"axis", -1}},
                                .output_count = kGates});
  const auto gate = [&](int index) { return body.call("sigmoid", {sums[index]}); };
  const Value next_cell =
      (gate(kForgetGate) * cell) + (gate(kInputGate) * body.call("tanh", {sums[kCandidate]}));
  const Value next_hidden = gate(kOutputGate) * body.call("tanh", {next_cell});

  body.add_output({.name = "next_hidden"}, next_hidden);
  body.add_output({.name = "next_cell"}, next_cell);
  body.add_output({.name = "item"}, next_hidden);
  return body.end_graph();
}

/// The last hidden state, the last cell and the history of one direction.
Values run_direction(const ImportNode& node, int direction, int directions, bool is_reversed) {
  const auto own = [&](size_t input) {
    const Values parts =
        node.call_all("split", {node.input(input)}, {{"count", directions}}, directions);
    return node.call("squeeze", {parts[direction]}, {{"axes", {0}}});
  };
  const auto in_order = [&](Value x) { return is_reversed ? flipped(node.builder(), x, 0) : x; };

  const Value width = node.has_attr("hidden_size") ? node.integer(node.attr<int64_t>("hidden_size"))
                                                   : size_of(node, node.input(kR), 1);
  const Value state_sizes = node.call("stack", {size_of(node, node.input(kX), 1), width});
  const auto first_state = [&](size_t input) {
    return node.input(input) ? node.call("reshape", {own(input), state_sizes})
                             : node.call("full", {state_sizes, node.number(0)});
  };

  Value bias;
  if (node.input(kBias)) {
    const Values halves = node.call_all("split", {own(kBias)}, {{"count", 2}}, 2);
    bias = halves[0] + halves[1];
  }

  // Wrong sizes are found here, where an error names the node.
  const Value columns = width * kGates;
  const auto weights = [&](size_t steps, size_t scale, Value depth) {
    const auto per_column = [&](size_t input) {
      return node.call("broadcast_to", {own(input), node.call("stack", {columns})});
    };
    return Weights{node.call("reshape", {own(steps), node.call("stack", {depth, columns})}),
                   per_column(scale), per_column(scale + 1)};
  };
  const Weights of_x = weights(kW, kWScale, size_of(node, node.input(kX), 2));
  const Weights of_hidden = weights(kR, kRScale, width);

  const Value driven = node.call("quantized_matmul", product_inputs(node.input(kX), of_x, bias));
  Values results = node.call_all("scan",
                                 {first_state(kHidden), first_state(kCell), in_order(driven),
                                  of_hidden.steps, of_hidden.scale, of_hidden.zero},
                                 {{"body", step_graph(node)}, {"states", 2}}, 3);
  results[2] = in_order(results[2]);
  return results;
}

/// The rarer variants run in floats, on dequantised weights.
void emit_dequantized(const ImportNode& node) {
  Values inputs(node.inputs().begin(), node.inputs().begin() + kWScale);
  for (const size_t matrix : {0, 1}) {
    const Value steps = node.call("transpose", {node.input(kW + matrix)}, {{"axes", {0, 2, 1}}});
    const size_t scale = kWScale + (2 * matrix);
    inputs[kW + matrix] =
        node.call("dequantize", {steps, aligned(node, node.input(scale), steps, 0),
                                 aligned(node, node.input(scale + 1), steps, 0)});
  }
  import_recurrent(node, "lstm", std::move(inputs));
}

void import_dynamic_quantize_lstm(const ImportNode& node) {
  if (node.input(kLengths) || node.input(kPeepholes) || node.has_attr("activations") ||
      node.has_attr("clip") || node.attr<bool>("input_forget")) {
    emit_dequantized(node);
    return;
  }

  const auto direction = node.attr<std::string_view>("direction");
  require(direction == "forward" || direction == "reverse" || direction == "bidirectional",
          "'direction' must be forward, reverse or bidirectional, not '", direction, "'");
  const int directions = direction == "bidirectional" ? 2 : 1;
  const Values first = run_direction(node, 0, directions, direction == "reverse");
  const Values second = directions == 2 ? run_direction(node, 1, directions, true) : Values();

  for (int output = 0; output < node.output_count(); ++output) {
    const int result = (output + 2) % 3;
    node.emit("stack",
              second.empty() ? Values{first[result]} : Values{first[result], second[result]},
              {{"axis", -3}}, output);
  }
}

}  // namespace

TENON_REGISTER(plugin) {
  Importers::of(plugin, kMicrosoftDomain)
      .add(
          "DynamicQuantizeLSTM", import_dynamic_quantize_lstm,
          {.inputs = "X:T W:Q R:Q B?:T sequence_lens?:int32 initial_h?:T initial_c?:T P?:T "
                     "W_scale:T W_zero_point:Q R_scale:T R_zero_point:Q",
           .outputs = "Y? Y_h? Y_c?",
           .attributes = "activation_alpha?:floats activation_beta?:floats activations?:strings "
                         "clip?:float direction:string=forward hidden_size?:int input_forget:int=0",
           .types = {{"T", DType::float32}, {"Q", kQuantizedBytes}}});
}

}  // namespace tenon::onnx_format::byte_lstm
