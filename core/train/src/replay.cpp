#include "replay.hpp"

#include <algorithm>
#include <functional>

#include "tape.hpp"

namespace tenon::train {
namespace {

using Tensors = std::vector<Tensor>;

std::vector<Graph::Node> nodes_of(const Graph& graph) {
  std::vector<Graph::Node> nodes;
  nodes.reserve(graph.node_count());
  for (size_t index = 0; index < graph.node_count(); ++index) {
    nodes.push_back(graph.node(index));
  }
  return nodes;
}

std::vector<Graph::Node> needed_nodes(const Graph& graph) {
  std::vector<bool> is_needed(graph.value_count());
  const auto need = [&](int32_t value) {
    if (value != Graph::kAbsent) {
      is_needed[value] = true;
    }
  };
  std::ranges::for_each(graph.output_values(), need);

  std::vector<Graph::Node> nodes;
  for (size_t index = graph.node_count(); index-- > 0;) {
    Graph::Node node = graph.node(index);
    if (std::ranges::any_of(node.outputs, [&](int32_t value) { return bool(is_needed[value]); })) {
      std::ranges::for_each(node.inputs, need);
      nodes.push_back(std::move(node));
    }
  }
  std::ranges::reverse(nodes);
  return nodes;
}

Tensors evaluate(const Graph& graph, const std::vector<Graph::Node>& nodes, const Tensors& inputs,
                 const std::function<Tensor(const Tensor&)>& constant,
                 const std::function<Tensors(const Graph::Node&, const Tensors&)>& call) {
  Tensors values(graph.value_count());
  for (size_t index = 0; index < inputs.size(); ++index) {
    values[graph.input_values()[index]] = inputs[index];
  }
  const auto tensor_for = [&](int32_t value) {
    if (value != Graph::kAbsent && !values[value]) {
      values[value] = constant(graph.constant(value));
    }
    return value == Graph::kAbsent ? Tensor() : values[value];
  };

  for (const Graph::Node& node : nodes) {
    Tensors operands(node.inputs.size());
    std::ranges::transform(node.inputs, operands.begin(), tensor_for);
    const Tensors results = call(node, operands);
    for (size_t output = 0; output < node.outputs.size(); ++output) {
      values[node.outputs[output]] = results[output];
    }
  }

  Tensors outputs(graph.output_values().size());
  std::ranges::transform(graph.output_values(), outputs.begin(), tensor_for);
  return outputs;
}

}  // namespace

Tensors replay(const Graph& graph, const Tensors& inputs, GraphBuilder& builder) {
  const auto constant = [&](const Tensor& elements) { return builder.constant(elements); };
  const auto add = [&](const Graph::Node& node, const Tensors& operands) {
    Tensors results =
        builder.add(node.op, operands, node.attributes,
                    {.output_count = static_cast<int>(node.outputs.size())}, node.name);
    record_call(node.op, {.inputs = operands, .attributes = node.attributes, .outputs = results});
    return results;
  };
  return evaluate(graph, nodes_of(graph), inputs, constant, add);
}

Tensors replay(const Graph& graph, const Tensors& inputs, const CallOptions& options) {
  const auto call = [&](const Graph::Node& node, const Tensors& operands) {
    CallOptions own = options;
    own.output_count = static_cast<int>(node.outputs.size());
    return node.op(operands, node.attributes, own);
  };
  return evaluate(graph, needed_nodes(graph), inputs, std::identity(), call);
}

}  // namespace tenon::train
