#pragma once

#include <vector>

#include "opctl/check/random.hpp"
#include "opctl/check/rewrites/network.hpp"

namespace tenon::opctl::check {

/// Common layers as exporters write them out, which no search would put together call by call.
/// There are fewer, or none, if the runtime lacks some of their operators.
std::vector<Network> written_out_layers(const Runtime& runtime, Random& random);

}  // namespace tenon::opctl::check
