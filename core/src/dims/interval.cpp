#include "dims/interval.hpp"

#include <algorithm>
#include <tenon/sdk/dim.hpp>

namespace tenon::detail {
namespace {

bool is_endless(int64_t bound) { return bound == INT64_MIN || bound == INT64_MAX; }

int64_t add_bounds(int64_t left, int64_t right, int64_t none) {
  int64_t sum = 0;
  const bool is_lost = left == none || right == none || __builtin_add_overflow(left, right, &sum);
  return is_lost ? none : sum;
}

int64_t multiply_bounds(int64_t left, int64_t right) {
  int64_t product = 0;
  if (left == 0 || right == 0) {
    return 0;
  }
  if (is_endless(left) || is_endless(right) || __builtin_mul_overflow(left, right, &product)) {
    return (left < 0) == (right < 0) ? INT64_MAX : INT64_MIN;
  }
  return product;
}

Interval product_bounds(Interval left, Interval right) {
  const auto [lowest, highest] = std::minmax(
      {multiply_bounds(left.lowest, right.lowest), multiply_bounds(left.lowest, right.highest),
       multiply_bounds(left.highest, right.lowest), multiply_bounds(left.highest, right.highest)});
  return {.lowest = lowest, .highest = highest};
}

/// A divisor of 0 never occurs in a run that succeeds.
Interval quotient_bounds(Interval dividend, Interval divisor) {
  if (divisor.lowest < 0 || divisor.highest == 0) {
    return {};
  }

  const int64_t smallest = std::max<int64_t>(divisor.lowest, 1);
  const auto divide = [](int64_t bound, int64_t by) {
    return is_endless(bound) ? bound : sdk::floor_quotient(bound, by);
  };
  return {.lowest = divide(dividend.lowest, dividend.lowest < 0 ? smallest : divisor.highest),
          .highest = divide(dividend.highest, dividend.highest < 0 ? divisor.highest : smallest)};
}

}  // namespace

Interval combine(TenonDimOperation operation, Interval left, Interval right) {
  const auto [least_lowest, most_lowest] = std::minmax(left.lowest, right.lowest);
  const auto [least_highest, most_highest] = std::minmax(left.highest, right.highest);
  switch (operation) {
    case TENON_DIM_ADD:
      return {.lowest = add_bounds(left.lowest, right.lowest, INT64_MIN),
              .highest = add_bounds(left.highest, right.highest, INT64_MAX)};
    case TENON_DIM_MULTIPLY:
      return product_bounds(left, right);
    case TENON_DIM_FLOOR_DIVIDE:
      return quotient_bounds(left, right);
    case TENON_DIM_MAX:
      return {.lowest = most_lowest, .highest = most_highest};
    case TENON_DIM_MIN:
      return {.lowest = least_lowest, .highest = least_highest};
    case TENON_DIM_BROADCAST:
      return {.lowest = std::max<int64_t>(least_lowest, 0), .highest = most_highest};
    default:
      return {};
  }
}

}  // namespace tenon::detail
