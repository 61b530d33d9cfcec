#pragma once

#include <tenon/abi.h>

#include <cstdint>

namespace tenon::detail {

/// Bounds on a number, where the ends of int64_t stand for none.
struct Interval {
  int64_t lowest = INT64_MIN;
  int64_t highest = INT64_MAX;

  [[nodiscard]] bool contains(int64_t number) const {
    return lowest <= number && number <= highest;
  }
};

inline constexpr Interval kAnySize{.lowest = 0, .highest = INT64_MAX};

/// Bounds that surely hold for the result of an operation other than a subtraction.
Interval combine(TenonDimOperation operation, Interval left, Interval right);

}  // namespace tenon::detail
