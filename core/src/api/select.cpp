#include <algorithm>
#include <tenon/core/graph.hpp>

#include "base/strings.hpp"
#include "graph/excerpt.hpp"

namespace tenon {
namespace {

using detail::GraphBody;

/// An output, or else an inner value.
std::pair<ValueType, int32_t> find_named(const GraphBody& graph, const std::string& name) {
  const auto output = std::ranges::find(graph.outputs, name, &ValueType::name);
  if (output != graph.outputs.end()) {
    return {*output, graph.output_values[output - graph.outputs.begin()]};
  }
  const auto value = std::ranges::find(graph.values, name, &detail::GraphValue::name);
  if (value != graph.values.end() && !name.empty()) {
    return {{.name = name}, static_cast<int32_t>(value - graph.values.begin())};
  }

  const std::string similar = did_you_mean(name, detail::names_of(graph.values));
  detail::reject("the graph has no output or value {}{}", detail::quote(name),
                 similar.empty() ? detail::suggest(name, detail::names_of(graph.outputs), "outputs")
                                 : similar);
}

}  // namespace

Graph Graph::select(const std::vector<std::string>& names) const {
  const TenonGraph& graph = *state_;
  std::vector<std::pair<ValueType, int32_t>> outputs;
  std::vector<bool> needed(graph.values.size());
  for (const std::string& name : names) {
    needed[outputs.emplace_back(find_named(graph, name)).second] = true;
  }
  const std::vector<int32_t> nodes = graph.nodes_for(needed, false);

  detail::Excerpt excerpt(graph);
  for (size_t input = 0; input < graph.inputs.size(); ++input) {
    if (const int32_t value = graph.input_values[input]; needed[value]) {
      excerpt.add_input(value, graph.inputs[input]);
    }
  }
  for (size_t input = 0; input < graph.optional_inputs.size(); ++input) {
    if (const int32_t value = graph.optional_values[input]; needed[value]) {
      excerpt.add_optional_input(value, graph.optional_inputs[input]);
    }
  }
  excerpt.add_nodes(nodes);
  for (const auto& [type, value] : outputs) {
    excerpt.add_output(type, value);
  }
  return excerpt.finish()->handle();
}

}  // namespace tenon
