/// Keeps sums and squares of float32 and float64 in range, by powers of two that are taken out
/// before and put back after. Those are exact, and no gradient passes through them.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <numbers>
#include <numerics/precision.hpp>
#include <tenon/plugin.hpp>

namespace tenon::numerics {

/// The greatest magnitude along `axes`, which are kept. An empty tensor has 0.
inline sdk::Value peak_of(sdk::Value x, sdk::Value axes) {
  const sdk::Builder builder = x.owner();
  return builder.call("max", {builder.call("abs", {x}), axes, number_like(x, 0)},
                      {{"keepdims", true}});
}

/// The binary exponent of a magnitude, bounded so that two to it and to its negative are normal.
inline sdk::Value exponent_of(sdk::Value magnitude) {
  const sdk::Builder builder = magnitude.owner();
  const double least = 2 * least_normal(magnitude);
  const sdk::Value logarithm = builder.call("log", {clipped(magnitude, least, 1 / least)});
  return builder.call("round", {logarithm * std::numbers::log2e});
}

inline sdk::Value two_to_the(sdk::Value exponent) {
  return exponent.owner().call("power", {number_like(exponent, 2), exponent});
}

/// How far an exponent lies outside the range in which a sum of such powers is safe. It is 0 for
/// everyday numbers, whose results so stay as the plain formula gives them.
inline sdk::Value excess_of(sdk::Value exponent, double power = 1) {
  constexpr double kSafeShare = 0.75;
  const double limit = std::floor(-kSafeShare * std::log2(least_normal(exponent)) / power);
  return exponent - clipped(exponent, -limit, limit);
}

/// What to divide `x` by, along `axes`, to bring its peak or else `least` near 1.
inline sdk::Value scale_of(sdk::Value x, sdk::Value axes, double least = 0) {
  return two_to_the(exponent_of(clipped(peak_of(x, axes), least, INFINITY)));
}

/// A root of a sum of powers, with a gradient of 0 and not NaN where that sum is 0.
inline sdk::Value root_of(sdk::Value total, double order) {
  const sdk::Builder builder = total.owner();
  const sdk::Value vanishes = is_zero(total);
  const sdk::Value safe = replaced(total, vanishes, 1);
  return replaced(order == 2 ? builder.call("sqrt", {safe})
                             : builder.call("power", {safe, number_like(safe, 1 / order)}),
                  vanishes, 0);
}

/// The sum of tensors of one float dtype over `divisor`, in at least float32. Where a partial sum
/// overflows, the terms are added again in a smaller scale.
inline sdk::Value sum_of(const sdk::Values& terms, double divisor = 1) {
  const auto add_up = [&](double scale) {
    sdk::Value total;
    for (const sdk::Value term : terms) {
      const sdk::Value scaled = scale == 1 ? widened(term) : widened(term) / scale;
      total = total ? total + scaled : scaled;
    }
    return scale == divisor ? total : total / (divisor / scale);
  };

  const sdk::Value plain = add_up(1);
  if (terms[0].dtype() == sdk::DType::float16) {
    return plain;
  }
  const sdk::Builder builder = plain.owner();
  const sdk::Value rescued = add_up(static_cast<double>(std::bit_ceil(terms.size())));
  const sdk::Value fits =
      builder.call("less", {builder.call("abs", {plain}), number_like(plain, INFINITY)});
  return builder.call("where", {fits, plain, rescued});
}

}  // namespace tenon::numerics
