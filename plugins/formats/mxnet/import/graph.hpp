#pragma once

#include <tenon/format.hpp>

namespace tenon::mxnet {

/// Reads a symbol and its parameters. A variable that has no array becomes an input.
void import_graph(sdk::ReadContext& ctx);

}  // namespace tenon::mxnet
