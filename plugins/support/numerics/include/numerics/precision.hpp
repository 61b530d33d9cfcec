/// A formula of several steps is computed in at least float32, and rounded once at its end.
#pragma once

#include <limits>
#include <tenon/plugin.hpp>

namespace tenon::numerics {

/// The value itself if it has this dtype, and otherwise a converted one.
inline sdk::Value in_dtype(sdk::Value x, sdk::DType dtype) {
  return x.dtype() == dtype ? x : x.owner().call("cast", {x}, {{"dtype", dtype}});
}

/// A 16-bit float as float32. Any other value, or an absent one, stays as it is.
inline sdk::Value widened(sdk::Value x) {
  return x && sdk::kHalves.contains(x.dtype()) ? in_dtype(x, sdk::DType::float32) : x;
}

/// A constant of rank 0 in the dtype of `partner`.
inline sdk::Value number_like(sdk::Value partner, double number) {
  return partner.owner().scalar(number, partner.dtype());
}

/// The least normal number and the greatest finite one, for a value of float32 or float64.
inline double least_normal(sdk::Value x) {
  return x.dtype() == sdk::DType::float64 ? std::numeric_limits<double>::min()
                                          : std::numeric_limits<float>::min();
}

inline double greatest_finite(sdk::Value x) {
  return x.dtype() == sdk::DType::float64 ? std::numeric_limits<double>::max()
                                          : std::numeric_limits<float>::max();
}

/// `x` between two numbers. On a bound, its gradient still passes.
inline sdk::Value clipped(sdk::Value x, double low, double high) {
  return x.owner().call("clip", {x, number_like(x, low), number_like(x, high)});
}

/// `x` with the greatest finite numbers in place of the infinities.
inline sdk::Value bounded(sdk::Value x) {
  return clipped(x, -greatest_finite(x), greatest_finite(x));
}

inline sdk::Value is_zero(sdk::Value x) { return x.owner().call("equal", {x, number_like(x, 0)}); }

/// `x`, with a number wherever `condition` holds.
inline sdk::Value replaced(sdk::Value x, sdk::Value condition, double number) {
  return x.owner().call("where", {condition, number_like(x, number), x});
}

}  // namespace tenon::numerics
