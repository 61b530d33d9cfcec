#pragma once

#include <algorithm>
#include <cmath>
#include <ranges>

namespace tenon::nn {

/// Whether a filter's weights are whole numbers, or small multiples of one power of two. People
/// write such filters to count or to compare, and rely on sums that are exact.
template <std::ranges::sized_range Weights>
bool is_coarse(const Weights& weights) {
  using T = std::ranges::range_value_t<Weights>;
  constexpr int kMostDigits = 12;
  const auto is_on_grid = [](T weight, T largest) {
    const int shift = weight == 0 ? 0 : std::max(kMostDigits - std::ilogb(largest), 0);
    const T steps = std::ldexp(weight, shift);
    return steps == std::trunc(steps);
  };

  // A trained filter fails at its first weights, before the search for its largest.
  const auto is_short = [&](T weight) {
    return std::isfinite(weight) && is_on_grid(weight, weight);
  };
  if (weights.empty() || !std::ranges::all_of(weights, is_short)) {
    return false;
  }

  const T largest = std::ranges::max(weights, {}, [](T weight) { return std::abs(weight); });
  return std::ranges::all_of(weights, [&](T weight) { return is_on_grid(weight, largest); });
}

}  // namespace tenon::nn
