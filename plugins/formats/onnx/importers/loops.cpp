// Loop and Scan.

#include <cstdint>
#include <utility>
#include <vector>

#include "importer.hpp"
#include "importers/steps.hpp"

namespace tenon::onnx_format {
namespace {

std::vector<DType> dtypes_of_values(const Values& values) {
  std::vector<DType> dtypes;
  dtypes.reserve(values.size());
  for (const Value value : values) {
    dtypes.push_back(value.dtype());
  }
  return dtypes;
}

void import_loop(const ImportNode& node) {
  constexpr size_t kFirstState = 2;

  Values inputs = {node.input(0), node.input(1)};
  std::vector<DType> dtypes = {DType::int64, DType::boolean};
  SequenceFlags takes(kFirstState);
  for (size_t index = kFirstState; index < node.inputs().size(); ++index) {
    const Sequence* sequence = node.sequence(index);
    takes.push_back(sequence != nullptr);
    if (sequence != nullptr) {
      const PackedItems items = packed(node.builder(), *sequence);
      inputs.insert(inputs.end(), {items.elements, items.shapes});
    } else {
      inputs.push_back(node.input(index));
    }
    dtypes.push_back(sequence != nullptr ? item_dtype(*sequence) : inputs.back().dtype());
  }

  const auto states = static_cast<int64_t>(inputs.size() - kFirstState);
  const Captures captures = node.captures();
  inputs.insert(inputs.end(), captures.values.begin(), captures.values.end());
  const Body body = node.body("body", dtypes, takes, captures, kFirstState);

  // It gives the condition, the states, and then the items to stack.
  SequenceFlags gives(takes.begin() + 1, takes.end());
  gives.resize(body.sequences.size());
  require(gives == body.sequences,
          "the body must give a sequence for each that it takes, and no other");
  node.emit_all({.op = "loop",
                 .inputs = std::move(inputs),
                 .arguments = {{"body", body.graph}, {"states", states}}},
                {takes.begin() + kFirstState, takes.end()});
}

/// The entry of a list that is empty or has one for each of `count` things.
int64_t scan_entry(const ImportNode& node, const char* name, int64_t count, int64_t index) {
  const Ints list = node.attr<Ints>(name);
  require(list.empty() || std::ssize(list) == count, "'", name, "' must have length ", count);
  return list.empty() ? 0 : list[index];
}

/// The call of `scan` for a node's states and sequences, in any builder.
NodeSpec scan_call(const ImportNode& node, const Builder& builder, Values operands, Subgraph body,
                   const Values& captures) {
  const auto sequences = node.attr<int64_t>("num_scan_inputs");
  const int64_t states = std::ssize(operands) - sequences;
  require(sequences >= 1 && states >= 0, "'num_scan_inputs' must be from 1 to ", operands.size());

  const char* directions = node.has_attr("directions") ? "directions" : "scan_input_directions";
  for (int64_t index = 0; index < sequences; ++index) {
    if (scan_entry(node, directions, sequences, index) != 0) {
      Value& sequence = operands[states + index];
      sequence = flipped(builder, sequence, scan_entry(node, "scan_input_axes", sequences, index));
    }
  }

  operands.insert(operands.end(), captures.begin(), captures.end());
  return {.op = "scan",
          .inputs = std::move(operands),
          .arguments = {{"body", body},
                        {"states", states},
                        {"sequences", sequences},
                        {"input_axes", node.attr<Ints>("scan_input_axes")},
                        {"output_axes", node.attr<Ints>("scan_output_axes")}},
          .output_count = node.output_count()};
}

void import_scan(const ImportNode& node) {
  const Captures captures = node.captures();
  const Subgraph body = node.subgraph("body", dtypes_of_values(node.inputs()), captures);
  const NodeSpec call = scan_call(node, node.builder(), node.inputs(), body, captures.values);
  if (!node.has_attr("scan_output_directions")) {
    node.emit_all(call);
    return;
  }

  const Values results = node.builder().add(call);
  const int64_t states = std::ssize(node.inputs()) - node.attr<int64_t>("num_scan_inputs");
  const int64_t items = node.output_count() - states;
  for (int output = 0; output < node.output_count(); ++output) {
    const auto entry = [&](const char* name) {
      return scan_entry(node, name, items, output - states);
    };
    const bool is_reversed = output >= states && entry("scan_output_directions") != 0;
    node.set_output(
        output, is_reversed ? flipped(node.builder(), results[output], entry("scan_output_axes"))
                            : results[output]);
  }
}

/// In opset 8 all operands have a batch axis first, so an outer scan runs along that.
void import_batched_scan(const ImportNode& node) {
  if (node.input(0)) {
    unsupported("unsupported input 'sequence_lens'");
  }
  Values operands(node.inputs().begin() + 1, node.inputs().end());
  const int64_t count = std::ssize(operands);
  const Captures captures = node.captures();
  const Subgraph step = node.subgraph("body", dtypes_of_values(operands), captures);
  operands.insert(operands.end(), captures.values.begin(), captures.values.end());

  const ImportBuilder example = ImportBuilder(node.builder().raw_builder()).begin_graph();
  Values inputs;
  for (const Value operand : operands) {
    inputs.push_back(
        example.add_input({.name = to_text("input", inputs.size()), .dtype = operand.dtype()}));
  }
  const Values results =
      example.add(scan_call(node, example, {inputs.begin(), inputs.begin() + count}, step,
                            {inputs.begin() + count, inputs.end()}));
  for (size_t index = 0; index < results.size(); ++index) {
    example.add_output({.name = to_text("output", index)}, results[index]);
  }

  node.emit_all({.op = "scan",
                 .inputs = std::move(operands),
                 .arguments = {{"body", example.end_graph()}, {"sequences", count}}});
}

}  // namespace

TENON_REGISTER(plugin) {
  Importers::of(plugin)
      .add("Loop", import_loop)
      .add("Scan", import_batched_scan)
      .add("Scan", import_scan, 9);
}

}  // namespace tenon::onnx_format
