#pragma once

#include <tenon/abi.h>

#include <array>
#include <cstdint>
#include <string>
#include <tenon/sdk/failure.hpp>

namespace tenon::sdk {

/// A size or an integer element: a number, or an expression over symbols. Arithmetic on numbers is
/// inline and checked. There is no `==`, as equality has three answers: see `surely_equal`.
class [[gnu::may_alias]] Dim {
 public:
  Dim() = default;

  constexpr Dim(int64_t value) : raw_(value) {}

  /// A number of which nothing is known. In an output's shape it becomes a fresh symbol.
  [[nodiscard]] static constexpr Dim unknown() { return TENON_DIM_UNKNOWN; }

  [[nodiscard]] constexpr bool is_known() const { return TENON_DIM_IS_KNOWN(raw_); }

  /// Whether it is known to be this number.
  [[nodiscard]] constexpr bool is(int64_t number) const { return raw_ == number; }

  /// The number. For a symbol, the callback declines.
  [[nodiscard]] int64_t value() const {
    if (!is_known()) [[unlikely]] {
      decline();
    }
    return raw_;
  }

  /// The form that the ABI uses.
  [[nodiscard]] constexpr TenonDim raw() const { return raw_; }

 private:
  TenonDim raw_;
};

inline void append_text(std::string& text, Dim dim) {
  std::array<char, 256> buffer{};
  detail::host->dim_text(dim.raw(), buffer.data(), buffer.size());
  text += buffer.data();
}

/// The least and greatest number that a dim can be; the ends of int64_t stand for no bound.
struct Bounds {
  int64_t lowest;
  int64_t highest;
};

inline Bounds bounds_of(Dim dim) {
  Bounds bounds{.lowest = dim.raw(), .highest = dim.raw()};
  if (!dim.is_known()) {
    detail::host->dim_bounds(dim.raw(), &bounds.lowest, &bounds.highest);
  }
  return bounds;
}

/// Division that rounds toward minus infinity. The divisor is not 0, and the quotient fits.
constexpr int64_t floor_quotient(int64_t dividend, int64_t divisor) {
  const bool rounds_up = dividend % divisor != 0 && (dividend < 0) != (divisor < 0);
  return (dividend / divisor) - (rounds_up ? 1 : 0);
}

namespace detail {

inline bool both_known(Dim left, Dim right) { return left.is_known() && right.is_known(); }

inline Dim symbolic(TenonDimOperation operation, Dim left, Dim right) {
  return host->dim_apply(operation, left.raw(), right.raw());
}

inline Dim checked(bool overflowed, int64_t result) {
  require(!overflowed && Dim(result).is_known(), "a size does not fit in 64 bits");
  return result;
}

}  // namespace detail

inline Dim operator+(Dim left, Dim right) {
  if (!detail::both_known(left, right)) [[unlikely]] {
    return detail::symbolic(TENON_DIM_ADD, left, right);
  }
  int64_t result = 0;
  const bool overflowed = __builtin_add_overflow(left.raw(), right.raw(), &result);
  return detail::checked(overflowed, result);
}

inline Dim operator-(Dim left, Dim right) {
  if (!detail::both_known(left, right)) [[unlikely]] {
    return detail::symbolic(TENON_DIM_SUBTRACT, left, right);
  }
  int64_t result = 0;
  const bool overflowed = __builtin_sub_overflow(left.raw(), right.raw(), &result);
  return detail::checked(overflowed, result);
}

inline Dim operator*(Dim left, Dim right) {
  if (!detail::both_known(left, right)) [[unlikely]] {
    return detail::symbolic(TENON_DIM_MULTIPLY, left, right);
  }
  int64_t result = 0;
  const bool overflowed = __builtin_mul_overflow(left.raw(), right.raw(), &result);
  return detail::checked(overflowed, result);
}

/// The quotient, rounded down. Common factors cancel: (N*384) / (N*12) is 32.
inline Dim floor_divide(Dim left, Dim right) {
  require(!right.is(0), "a size is divided by 0");
  if (!detail::both_known(left, right)) [[unlikely]] {
    return detail::symbolic(TENON_DIM_FLOOR_DIVIDE, left, right);
  }
  return right.is(-1) ? 0 - left : Dim(floor_quotient(left.raw(), right.raw()));
}

/// The quotient, rounded up.
inline Dim ceil_divide(Dim left, Dim right) {
  const bool has_positive_divisor = !left.is_known() && right.is_known() && right.raw() > 0;
  return has_positive_divisor ? floor_divide(left + (right - 1), right)
                              : 0 - floor_divide(0 - left, right);
}

inline Dim max(Dim left, Dim right) {
  if (!detail::both_known(left, right)) [[unlikely]] {
    return detail::symbolic(TENON_DIM_MAX, left, right);
  }
  return left.raw() > right.raw() ? left : right;
}

inline Dim min(Dim left, Dim right) {
  if (!detail::both_known(left, right)) [[unlikely]] {
    return detail::symbolic(TENON_DIM_MIN, left, right);
  }
  return left.raw() < right.raw() ? left : right;
}

/// Whether two dims are equal whatever their symbols stand for.
inline bool surely_equal(Dim left, Dim right) {
  return left.raw() == right.raw() && left.raw() != TENON_DIM_UNKNOWN;
}

/// Whether `left < right` whatever their symbols stand for.
inline bool surely_less(Dim left, Dim right) {
  if (detail::both_known(left, right)) {
    return left.raw() < right.raw();
  }
  return bounds_of(left).highest < bounds_of(right).lowest ||
         bounds_of(detail::symbolic(TENON_DIM_SUBTRACT, left, right)).highest < 0;
}

/// Whether two dims differ whatever their symbols stand for.
inline bool surely_different(Dim first, Dim second) {
  return surely_less(first, second) || surely_less(second, first);
}

}  // namespace tenon::sdk
