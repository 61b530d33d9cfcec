#pragma once

#include <functional>

#include "graph/graph_state.hpp"

namespace tenon::detail {

/// The same computation with each conversion of a dtype as a node, without dead nodes, and with the
/// operators that are not `kept` replaced by their decompositions, as far as those go, or by the
/// integers that they are known to give.
Graph expand(const TenonGraph& graph, const std::function<bool(const OperatorState&)>& is_kept);

}  // namespace tenon::detail
