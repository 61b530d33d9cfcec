#include "replay.hpp"

#include <algorithm>

#include "tape.hpp"

namespace tenon::train {

std::vector<Tensor> replay(const Graph& graph, const std::vector<Tensor>& inputs,
                           GraphBuilder& builder) {
  std::vector<Tensor> values(graph.value_count());
  for (size_t index = 0; index < inputs.size(); ++index) {
    values[graph.input_values()[index]] = inputs[index];
  }
  const auto tensor_for = [&](int32_t value) {
    if (value != Graph::kAbsent && !values[value]) {
      values[value] = builder.constant(graph.constant(value));
    }
    return value == Graph::kAbsent ? Tensor() : values[value];
  };

  for (size_t index = 0; index < graph.node_count(); ++index) {
    const Graph::Node node = graph.node(index);
    Operator::Record call{.inputs = std::vector<Tensor>(node.inputs.size()),
                          .attributes = node.attributes,
                          .outputs = {}};
    std::ranges::transform(node.inputs, call.inputs.begin(), tensor_for);
    call.outputs = builder.add(node.op, call.inputs, call.attributes,
                               {.output_count = static_cast<int>(node.outputs.size())}, node.name);
    record_call(node.op, call);
    for (size_t output = 0; output < node.outputs.size(); ++output) {
      values[node.outputs[output]] = call.outputs[output];
    }
  }

  std::vector<Tensor> outputs(graph.output_values().size());
  std::ranges::transform(graph.output_values(), outputs.begin(), tensor_for);
  return outputs;
}

}  // namespace tenon::train
