#pragma once

#include <tenon/core/graph.hpp>
#include <vector>

namespace tenon::train {

/// Adds the nodes of `graph` to a builder under their own names, records them, and gives its
/// outputs.
std::vector<Tensor> replay(const Graph& graph, const std::vector<Tensor>& inputs,
                           GraphBuilder& builder);

/// Makes an eager call of each node that an output needs, and gives the outputs.
std::vector<Tensor> replay(const Graph& graph, const std::vector<Tensor>& inputs,
                           const CallOptions& options);

}  // namespace tenon::train
