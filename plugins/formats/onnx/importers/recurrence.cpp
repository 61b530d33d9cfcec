// RNN, GRU and LSTM.

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "importer.hpp"
#include "importers/steps.hpp"

namespace tenon::onnx_format {
namespace {

Arguments recurrent_arguments(const ImportNode& node, std::string_view kind) {
  std::string activations;
  for (const std::string& name : node.strings("activations")) {
    activations += (activations.empty() ? "" : " ") + name;
  }

  Arguments arguments = {{"kind", kind},
                         {"direction", node.attr<std::string_view>("direction")},
                         {"activations", activations},
                         {"alphas", Floats(node.reals("activation_alpha"))},
                         {"betas", Floats(node.reals("activation_beta"))},
                         {"linear_before_reset", node.attr<bool>("linear_before_reset")},
                         {"input_forget", node.attr<bool>("input_forget")}};
  if (node.has_attr("hidden_size")) {
    arguments.emplace_back("hidden_size", node.attr<int64_t>("hidden_size"));
  }
  if (node.has_attr("clip")) {
    arguments.emplace_back("clip", node.attr<double>("clip"));
  }
  return arguments;
}

void import_recurrent(const ImportNode& node, std::string_view kind, Values inputs) {
  NodeSpec call{.op = "onnx.recurrent",
                .inputs = std::move(inputs),
                .arguments = recurrent_arguments(node, kind),
                .output_count = std::max(node.output_count(), 1)};
  if (!node.attr<bool>("layout") && node.output_count() > 0) {
    node.emit_all(call);
    return;
  }

  // The batch comes first in the sequence, the two states and the outputs.
  for (const size_t input : {0, 5, 6}) {
    if (node.input(input)) {
      call.inputs[input] = node.call("transpose", {node.input(input)}, {{"axes", {1, 0, 2}}});
    }
  }
  const Values results = node.builder().add(call);
  for (int output = 0; output < node.output_count(); ++output) {
    const Extents axes = output == 0 ? Extents{2, 0, 1, 3} : Extents{1, 0, 2};
    node.emit("transpose", {results[output]}, {{"axes", Ints(axes)}}, output);
  }
}

/// Its weights are transposed, and have scales for each direction or for each of their columns.
/// They are dequantised, and the activations stay floats.
void import_dynamic_quantize_lstm(const ImportNode& node) {
  constexpr size_t kFirstScale = 8;
  Values inputs(node.inputs().begin(), node.inputs().begin() + kFirstScale);
  for (const size_t matrix : {0, 1}) {
    const Value steps = node.call("transpose", {node.input(1 + matrix)}, {{"axes", {0, 2, 1}}});
    const size_t scale = kFirstScale + (2 * matrix);
    inputs[1 + matrix] = node.call("dequantize", {steps, aligned(node, node.input(scale), steps, 0),
                                                  aligned(node, node.input(scale + 1), steps, 0)});
  }
  import_recurrent(node, "lstm", std::move(inputs));
}

}  // namespace

TENON_REGISTER(plugin) {
  Importers::of(plugin)
      .add("GRU", [](const ImportNode& node) { import_recurrent(node, "gru", node.inputs()); })
      .add("LSTM", [](const ImportNode& node) { import_recurrent(node, "lstm", node.inputs()); })
      .add("RNN", [](const ImportNode& node) { import_recurrent(node, "rnn", node.inputs()); });

  Importers::of(plugin, kMicrosoftDomain)
      .add(
          "DynamicQuantizeLSTM", import_dynamic_quantize_lstm,
          {.inputs = "X:T W:Q R:Q B?:T sequence_lens?:int32 initial_h?:T initial_c?:T P?:T "
                     "W_scale:T W_zero_point:Q R_scale:T R_zero_point:Q",
           .outputs = "Y? Y_h? Y_c?",
           .attributes = "activation_alpha?:floats activation_beta?:floats activations?:strings "
                         "clip?:float direction:string=forward hidden_size?:int input_forget:int=0",
           .types = {{"T", DType::float32}, {"Q", DType::int8 | DType::uint8}}});
}

}  // namespace tenon::onnx_format
