#include "opctl/cuts.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

namespace tenon::opctl {

Cuts::Cuts(const Graph& graph) {
  const size_t nodes = graph.node_count();
  std::vector<size_t> last_users(graph.value_count());
  for (size_t index = 0; index < nodes; ++index) {
    for (const int32_t input : graph.node(index).inputs) {
      if (input != Graph::kAbsent) {
        last_users[input] = index;
      }
    }
  }
  for (const int32_t output : graph.output_values()) {
    last_users[output] = nodes;
  }

  // No cut can cross a value whose name means another.
  size_t first_free = 0;
  for (size_t index = 0; index < nodes; ++index) {
    for (const int32_t output : graph.node(index).outputs) {
      lifetimes_.push_back({graph.value_name(output), index, last_users[output]});
      if (value_named(graph, graph.value_name(output)) != output) {
        first_free = std::max(first_free, last_users[output]);
      }
    }
    if (index >= first_free) {
      places_.push_back(index + 1);
    }
  }
}

std::vector<std::string> Cuts::crossing(size_t cut) const {
  std::vector<std::string> names;
  for (const Lifetime& value : lifetimes_ | std::views::reverse) {
    if (value.producer < places_[cut] && value.last_user >= places_[cut]) {
      names.push_back(value.name);
    }
  }
  return names;
}

int32_t value_named(const Graph& graph, const std::string& name) {
  const auto output = std::ranges::find(graph.outputs(), name, &ValueType::name);
  if (output != graph.outputs().end()) {
    return graph.output_values()[output - graph.outputs().begin()];
  }
  for (int32_t value = 0; std::cmp_less(value, graph.value_count()); ++value) {
    if (graph.value_name(value) == name) {
      return value;
    }
  }
  return Graph::kAbsent;
}

NamedTensors run_part(const Graph& part, const CompileOptions& options,
                      const NamedTensors& inputs) {
  NamedTensors needed;
  for (const ValueType& input : part.inputs()) {
    needed.add(input.name, inputs[input.name]);
  }
  return part.runtime().compile(part, options)(needed);
}

}  // namespace tenon::opctl
