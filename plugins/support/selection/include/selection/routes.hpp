#pragma once

#include <algorithm>
#include <cstdint>
#include <tenon/sdk/failure.hpp>
#include <tenon/sdk/tensor_view.hpp>

namespace tenon::selection {

/// Calls `visit(matrix, first row, row count)` for each run of equal numbers in a dense int64
/// tensor, which name one of `matrices` for each row. A negative one counts from the end.
template <typename Visit>
void for_each_route(const sdk::TensorView& routes, int64_t matrices, const Visit& visit) {
  const auto numbers = routes.elements<int64_t>();
  for (auto first = numbers.begin(); first != numbers.end();) {
    const int64_t route = *first;
    sdk::require(route >= -matrices && route < matrices, "the route ", route,
                 " is out of range for ", matrices, " matrices");

    const auto last = std::find_if(first, numbers.end(), [=](int64_t one) { return one != route; });
    visit(route < 0 ? route + matrices : route, first - numbers.begin(), last - first);
    first = last;
  }
}

}  // namespace tenon::selection
