#include "graph/graph_state.hpp"

#include <algorithm>
#include <utility>

#include "base/access.hpp"
#include "base/strings.hpp"
#include "device/runtime_state.hpp"

namespace tenon::detail {

std::vector<int32_t> GraphBody::nodes_for(std::vector<bool>& needed, bool side_effects) const {
  std::vector<int32_t> chosen;
  for (auto index = static_cast<int32_t>(nodes.size()) - 1; index >= 0; --index) {
    const GraphNode& node = nodes[index];
    const auto first = needed.begin() + node.first_output;
    const auto last = first + node.output_count;
    if (std::find(first, last, true) == last && !(side_effects && node.op->schema.side_effects)) {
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

}  // namespace tenon::detail

TenonGraph::TenonGraph(tenon::detail::RuntimeState& runtime, GraphBody body)
    : GraphBody(std::move(body)), runtime_(runtime) {}

tenon::Graph TenonGraph::handle() const {
  using tenon::detail::Access;
  return Access::handle(Access::handle(runtime_.host()), shared_from_this());
}
