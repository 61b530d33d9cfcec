#pragma once

#include <tenon/abi.h>

namespace tenon::detail {

/// Fills in the host's functions with which hooks look into graph attributes.
void connect_subgraph_functions(TenonHost& host);

}  // namespace tenon::detail
