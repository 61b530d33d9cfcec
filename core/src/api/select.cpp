#include <algorithm>
#include <tenon/core/graph.hpp>

#include "base/strings.hpp"
#include "graph/copy_node.hpp"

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

  detail::Draft draft;
  std::vector<int32_t> renumbered(graph.values.size(), kAbsent);
  for (size_t input = 0; input < graph.inputs.size(); ++input) {
    if (needed[graph.input_values[input]]) {
      renumbered[graph.input_values[input]] = draft.add_input(graph.inputs[input]);
    }
  }
  for (size_t input = 0; input < graph.optional_inputs.size(); ++input) {
    if (const int32_t value = graph.optional_values[input]; needed[value]) {
      renumbered[value] =
          draft.add_optional_input(graph.optional_inputs[input], graph.values[value].constant);
    }
  }
  for (size_t value = 0; value < graph.values.size(); ++value) {
    if (needed[value] && graph.values[value].constant && renumbered[value] == kAbsent) {
      renumbered[value] =
          draft.add_constant(graph.values[value].constant, graph.values[value].name);
    }
  }

  for (const int32_t index : nodes) {
    copy_node(graph, graph.nodes[index], draft, renumbered);
  }
  for (const auto& [type, value] : outputs) {
    draft.add_output(type, renumbered[value]);
  }

  GraphBody body = draft.take();
  body.is_imported = graph.is_imported;
  body.usual_sizes = graph.usual_sizes;
  body.warnings = graph.warnings;
  return std::make_shared<TenonGraph>(graph.runtime(), std::move(body))->handle();
}

}  // namespace tenon
