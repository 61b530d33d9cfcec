#include "graph/graph_state.hpp"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "base/access.hpp"
#include "base/strings.hpp"
#include "device/runtime_state.hpp"
#include "tensor/weight.hpp"

namespace tenon::detail {

std::vector<int32_t> GraphBody::nodes_for(std::vector<bool>& needed, bool side_effects) const {
  std::vector<int32_t> chosen;
  for (auto index = static_cast<int32_t>(nodes.size()) - 1; index >= 0; --index) {
    const GraphNode& node = nodes[index];
    const auto first = needed.begin() + node.first_output;
    const auto last = first + node.output_count;
    if (std::find(first, last, true) == last &&
        !(side_effects && has_side_effects(*node.op, node.attributes->slots()))) {
      continue;
    }

    chosen.push_back(index);
    for (const int32_t input : node.inputs) {
      if (input != Graph::kAbsent) {
        needed[input] = true;
      }
    }
  }
  std::ranges::reverse(chosen);
  return chosen;
}

std::vector<int32_t> GraphBody::nodes_to_run() const {
  std::vector<bool> needed(values.size());
  for (const int32_t value : output_values) {
    needed[value] = true;
  }
  return nodes_for(needed, true);
}

std::vector<size_t> GraphBody::optional_inputs_among(const std::vector<std::string>& names) const {
  const std::unordered_set<std::string_view> wanted(names.begin(), names.end());
  std::vector<size_t> places;
  for (size_t input = 0; input < optional_inputs.size(); ++input) {
    if (wanted.contains(optional_inputs[input].name)) {
      places.push_back(input);
    }
  }
  return places;
}

std::string GraphBody::origin_of(int32_t value) const {
  const GraphValue& described = values[value];
  if (described.producer >= 0) {
    const GraphNode& node = nodes[described.producer];
    return format("output {} of {}", value - node.first_output, printable(node.name));
  }
  if (described.constant) {
    return described.name.empty() ? "a constant" : "constant " + quote(described.name);
  }
  return "graph input " + quote(described.name);
}

void GraphBody::reject_input_name(std::string_view name) const {
  if (std::ranges::count(inputs, name, &ValueType::name) > 0) {
    reject("input {} is given twice", quote(name));
  }
  reject("the graph has no input {}{}", quote(name), suggest(name, names_of(inputs), "inputs"));
}

bool has_side_effects(const OperatorState& op, AttributeSlots attributes) {
  return op.schema.side_effects || std::ranges::any_of(attributes, [](const TenonAttribute* slot) {
           return slot->kind == TENON_ATTRIBUTE_GRAPH &&
                  static_cast<const TenonGraph*>(slot->data)->is_effectful;
         });
}

}  // namespace tenon::detail

TenonGraph::TenonGraph(tenon::detail::RuntimeState& runtime, GraphBody body)
    : GraphBody(std::move(body)), runtime_(runtime) {
  using namespace tenon::detail;
  std::unordered_map<const TensorState*, tenon::Tensor> weights;
  for (GraphValue& value : values) {
    if (value.constant) {
      tenon::Tensor& weight = weights[&state_of(value.constant)];
      value.constant = weight = weight ? weight : as_weight(value.constant);
    }
  }
  is_effectful = std::ranges::any_of(nodes, [](const GraphNode& node) {
    return has_side_effects(*node.op, node.attributes->slots());
  });
}

tenon::Graph TenonGraph::handle() const {
  using tenon::detail::Access;
  return Access::handle(Access::handle(runtime_.host()), shared_from_this());
}
