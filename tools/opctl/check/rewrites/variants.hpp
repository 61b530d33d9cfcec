/// The ways from one network to its neighbours. Many lead to one that the hooks reject.
#pragma once

#include <array>
#include <vector>

#include "opctl/check/random.hpp"
#include "opctl/check/rewrites/network.hpp"

namespace tenon::opctl::check {

/// The constants that rules most often look for.
inline constexpr std::array<Number, 6> kUsualNumbers = {0, 1, -1, 2, 0.5, 3};

/// The network with other attributes, dtypes, shapes, constants and wiring, and with further
/// consumers of its inner values.
std::vector<Network> variants_of(const Runtime& runtime, const Network& network,
                                 const BuiltNetwork& built, Random& random);

/// Gives a leaf another shape. A constant keeps its first element, which a rule may look for.
void reshape_leaf(Network::Node& leaf, const std::vector<int64_t>& shape, Random& random);

}  // namespace tenon::opctl::check
