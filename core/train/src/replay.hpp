#pragma once

#include <tenon/core/graph.hpp>
#include <vector>

namespace tenon::train {

/// Adds the nodes of `graph` to a builder under their own names, records them, and gives its
/// outputs.
std::vector<Tensor> replay(const Graph& graph, const std::vector<Tensor>& inputs,
                           GraphBuilder& builder);

}  // namespace tenon::train
