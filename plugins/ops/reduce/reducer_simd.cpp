#include <cstdint>

#include "reducer.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "reducer_simd.cpp"
#include <hwy/foreach_target.h>  // IWYU pragma: keep
// It must follow the line above.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();

namespace tenon::reduce::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using Tag = hn::ScalableTag<float>;
using Vector = hn::Vec<Tag>;

/// The processor's own maximum and minimum drop a NaN. All bits set is one.
HWY_INLINE Vector nan_where_either_is(Vector result, Vector left, Vector right) {
  return hn::Or(result, hn::VecFromMask(Tag(), hn::IsEitherNaN(left, right)));
}

HWY_INLINE Vector combine(Add /*operation*/, Vector left, Vector right) {
  return hn::Add(left, right);
}

HWY_INLINE Vector combine(Greatest /*operation*/, Vector left, Vector right) {
  return nan_where_either_is(hn::Max(left, right), left, right);
}

HWY_INLINE Vector combine(Least /*operation*/, Vector left, Vector right) {
  return nan_where_either_is(hn::Min(left, right), left, right);
}

template <typename Operation>
HWY_INLINE Vector combine_four(Vector first, Vector second, Vector third, Vector fourth) {
  const Operation operation;
  return combine(operation, combine(operation, first, second), combine(operation, third, fourth));
}

/// Folds a vector in half until one lane holds the result.
template <typename Operation>
HWY_INLINE float combine_lanes(Vector lanes) {
  const Tag tag;
  const Operation operation;
  for (size_t half = hn::Lanes(tag) / 2; half > 0; half /= 2) {
    lanes = combine(operation, lanes, hn::SlideDownLanes(tag, lanes, half));
  }
  return hn::GetLane(lanes);
}

template <typename Operation>
void combine_vector_rows(const void* x, int64_t count, int64_t length, void* results) {
  const Tag tag;
  const Operation operation;
  const auto lanes = static_cast<int64_t>(hn::Lanes(tag));
  const Vector identity = hn::Set(tag, Operation::template kIdentity<float>);

  for (int64_t row = 0; row < count; ++row) {
    const float* elements = static_cast<const float*>(x) + (row * length);
    Vector total = identity;

    int64_t index = 0;
    for (; index + (4 * lanes) <= length; index += 4 * lanes) {
      const float* next = elements + index;
      total = combine(operation, total,
                      combine_four<Operation>(hn::LoadU(tag, next), hn::LoadU(tag, next + lanes),
                                              hn::LoadU(tag, next + (2 * lanes)),
                                              hn::LoadU(tag, next + (3 * lanes))));
    }
    for (; index + lanes <= length; index += lanes) {
      total = combine(operation, total, hn::LoadU(tag, elements + index));
    }
    if (index < length) {
      total =
          combine(operation, total, hn::LoadNOr(identity, tag, elements + index, length - index));
    }
    static_cast<float*>(results)[row] = combine_lanes<Operation>(total);
  }
}

/// Combines eight rows at a time into the totals, which so are loaded and stored less often.
template <typename Operation>
void combine_vector_columns(const void* x, int64_t length, int64_t pitch, int64_t width,
                            void* results) {
  constexpr int64_t kRowsAtOnce = 8;

  const Tag tag;
  const Operation operation;
  const auto lanes = static_cast<int64_t>(hn::Lanes(tag));
  const int64_t whole = width / lanes * lanes;
  const Vector identity = hn::Set(tag, Operation::template kIdentity<float>);
  const auto* elements = static_cast<const float*>(x);
  auto* totals = static_cast<float*>(results);

  const auto four_rows = [&](const float* first) HWY_ATTR {
    return combine_four<Operation>(hn::LoadU(tag, first), hn::LoadU(tag, first + pitch),
                                   hn::LoadU(tag, first + (2 * pitch)),
                                   hn::LoadU(tag, first + (3 * pitch)));
  };

  for (int64_t row = 0; row < length && whole > 0; row += kRowsAtOnce) {
    const int64_t rows = HWY_MIN(kRowsAtOnce, length - row);
    for (int64_t column = 0; column < whole; column += lanes) {
      const float* first = elements + (row * pitch) + column;
      Vector total = row == 0 ? identity : hn::LoadU(tag, totals + column);
      if (rows == kRowsAtOnce) {
        total = combine(operation, total,
                        combine(operation, four_rows(first), four_rows(first + (4 * pitch))));
      } else {
        for (int64_t step = 0; step < rows; ++step) {
          total = combine(operation, total, hn::LoadU(tag, first + (step * pitch)));
        }
      }
      hn::StoreU(total, tag, totals + column);
    }
  }

  if (whole < width) {
    Vector total = identity;
    for (int64_t row = 0; row < length; ++row) {
      total = combine(operation, total,
                      hn::LoadN(tag, elements + (row * pitch) + whole, width - whole));
    }
    hn::StoreN(total, tag, totals + whole, width - whole);
  }
}

template <typename Operation>
Reducer loops_of() {
  return {.rows = combine_vector_rows<Operation>, .columns = combine_vector_columns<Operation>};
}

Reducer add_loops() { return loops_of<Add>(); }
Reducer greatest_loops() { return loops_of<Greatest>(); }
Reducer least_loops() { return loops_of<Least>(); }

}  // namespace
}  // namespace tenon::reduce::HWY_NAMESPACE

HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::reduce {

HWY_EXPORT(add_loops);
HWY_EXPORT(greatest_loops);
HWY_EXPORT(least_loops);

Reducer vector_reducer(Add /*operation*/) { return HWY_DYNAMIC_DISPATCH(add_loops)(); }
Reducer vector_reducer(Greatest /*operation*/) { return HWY_DYNAMIC_DISPATCH(greatest_loops)(); }
Reducer vector_reducer(Least /*operation*/) { return HWY_DYNAMIC_DISPATCH(least_loops)(); }

}  // namespace tenon::reduce
#endif
