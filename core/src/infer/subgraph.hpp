#pragma once

#include <tenon/abi.h>

#include "call/hooks.hpp"

namespace tenon::detail {

/// Infers the whole of a subgraph for the types of these inputs, and throws any conflict.
void check_subgraph(const TenonGraph& graph, Inputs inputs);

/// Fills in the host's functions with which hooks look into graph attributes.
void connect_subgraph_functions(TenonHost& host);

}  // namespace tenon::detail
