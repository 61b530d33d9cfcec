/// Sums and products in `long double`, whose exponent has room for partial results that the dtype's
/// has not.
#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <limits>
#include <tenon/plugin.hpp>

#include "listed_axes.hpp"

namespace tenon::reduce {

/// A product of unsigned integers, which wraps.
template <typename T>
class Product {
 public:
  void multiply(T factor) { value_ *= factor; }
  [[nodiscard]] T value() const { return value_; }

 private:
  T value_ = 1;
};

/// A product of any number of floats, with its exponent kept apart once that grows large.
template <std::floating_point T>
class Product<T> {
 public:
  void multiply(long double factor) {
    fraction_ *= factor;
    const long double size = std::abs(fraction_);
    if ((size > kLimit && std::isfinite(size)) || (size < 1 / kLimit && size > 0)) {
      int exponent = 0;
      fraction_ = std::frexp(fraction_, &exponent);
      exponent_ += exponent;
    }
  }

  [[nodiscard]] T value() const {
    return static_cast<T>(exponent_ == 0 ? fraction_ : std::scalbln(fraction_, exponent_));
  }

 private:
  static constexpr long double kLimit = 0x1p8000L;

  long double fraction_ = 1;
  long exponent_ = 0;
};

/// The elements of a reduction's input 0, by the result that they go into.
class Groups {
 public:
  explicit Groups(const sdk::TensorContext& ctx)
      : results_(loop_over(ctx, false)), members_(loop_over(ctx, true)) {}

  /// Calls `visit(result_index, first_member)` for each result.
  template <typename T, typename Visit>
  void for_each(const sdk::KernelContext& ctx, const Visit& visit) const {
    const T* x = ctx.input(0).data<T>();
    const int64_t grain = sdk::grain_for(std::max<int64_t>(members_.count(), 1));
    ctx.threads().parallel_for(results_.count(), grain, [&](int64_t begin, int64_t end) {
      int64_t result = begin;
      walk(results_, begin, end, [&](int64_t offset) { visit(result++, x + offset); });
    });
  }

  /// Calls `visit(element)` for each member of the group that starts at `first`.
  template <typename T, typename Visit>
  void for_each_member(const T* first, const Visit& visit) const {
    walk(members_, 0, members_.count(), [&](int64_t offset) { visit(first[offset]); });
  }

 private:
  static sdk::StridedLoop loop_over(const sdk::TensorContext& ctx, bool reduced) {
    const sdk::TensorView x = ctx.input(0);
    const sdk::AxisSet axes = listed_axes(ctx);
    sdk::Extents sizes(x.shape());
    for (int64_t axis = 0; axis < x.rank(); ++axis) {
      sizes[axis] = axes.contains(axis) == reduced ? sizes[axis] : 1;
    }
    return sdk::StridedLoop(sizes, {x.strides()});
  }

  template <typename Visit>
  static void walk(const sdk::StridedLoop& loop, int64_t begin, int64_t end, const Visit& visit) {
    loop.for_each_row(begin, end, [&](const sdk::StridedLoop::Offsets& row, int64_t length) {
      for (int64_t column = 0; column < length; ++column) {
        visit(row[0] + (column * loop.row_stride(0)));
      }
    });
  }

  sdk::StridedLoop results_;
  sdk::StridedLoop members_;
};

/// Output 0 holds sums over `divisor`. Those that are not finite may only have overflowed on the
/// way, and are added up again.
template <typename T>
void mend_overflows(const sdk::KernelContext& ctx, int64_t divisor) {
  const auto results = ctx.output(0).elements<T>();
  const auto fits = [](T result) { return std::abs(result) <= std::numeric_limits<T>::max(); };

  // A loop with no way out vectorises.
  int misfits = 0;
  for (const T result : results) {
    misfits |= static_cast<int>(!fits(result));
  }
  if (misfits == 0) {
    return;
  }

  const Groups groups(ctx);
  groups.for_each<T>(ctx, [&](int64_t index, const T* first) {
    if (fits(results[index])) {
      return;
    }

    // Infinities and NaNs are slow in `long double`, and settle the result by themselves.
    long double total = 0;
    T unbounded = 0;
    groups.for_each_member(first, [&](T element) {
      if (fits(element)) {
        total += element;
      } else {
        unbounded += element;
      }
    });
    results[index] = unbounded == 0 ? static_cast<T>(total / divisor) : unbounded;
  });
}

}  // namespace tenon::reduce
