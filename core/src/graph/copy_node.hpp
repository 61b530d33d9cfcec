#pragma once

#include <vector>

#include "graph/draft.hpp"

namespace tenon::detail {

/// Adds one of a graph's nodes to a draft, with its names. `renumbered` tells the draft's value for
/// each of the graph's, and gains the node's outputs.
inline void copy_node(const GraphBody& graph, const GraphNode& node, Draft& draft,
                      std::vector<int32_t>& renumbered) {
  std::vector<int32_t> inputs = node.inputs;
  for (int32_t& input : inputs) {
    input = input == Graph::kAbsent ? Graph::kAbsent : renumbered[input];
  }

  std::vector<const char*> output_names(node.output_count);
  for (int output = 0; output < node.output_count; ++output) {
    output_names[output] = graph.values[node.first_output + output].name.c_str();
    renumbered[node.first_output + output] =
        static_cast<int32_t>(draft.body().values.size()) + output;
  }
  draft.add_node(*node.op, node.attributes, std::move(inputs), node.output_count, node.name,
                 output_names.data());
}

}  // namespace tenon::detail
