// A loop over a row of floats whose body is written once, for whole vectors and for the rest.
// It is compiled once per instruction set: include it after hwy/foreach_target.h.
#if defined(TENON_NN_VECTOR_LOOP_INL_HPP) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_NN_VECTOR_LOOP_INL_HPP
#undef TENON_NN_VECTOR_LOOP_INL_HPP
#else
#define TENON_NN_VECTOR_LOOP_INL_HPP
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>

HWY_BEFORE_NAMESPACE();
namespace tenon::nn::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Tag = hn::ScalableTag<float>;
using Vector = hn::Vec<Tag>;

inline constexpr Tag kTag;
inline constexpr int64_t kLanes = hn::MaxLanes(kTag);

/// Calls `visit(index)` in straight code, so that arrays of vectors can stay in registers.
template <int kCount, typename Visit>
HWY_INLINE void unrolled(const Visit& visit) {
  HWY_UNROLL(32)
  for (int index = 0; index < kCount; ++index) {
    visit(index);
  }
}

/// The place of a vector in each of the rows that a loop walks. Unless it is whole, only its first
/// `count` lanes lie within the rows.
template <bool kWhole>
struct RowPart {
  int64_t start;
  size_t count;

  HWY_INLINE Vector load(const float* row) const {
    return kWhole ? hn::LoadU(kTag, row + start) : hn::LoadN(kTag, row + start, count);
  }

  HWY_INLINE void store(Vector values, float* row) const {
    if constexpr (kWhole) {
      hn::StoreU(values, kTag, row + start);
    } else {
      hn::StoreN(values, kTag, row + start, count);
    }
  }

  /// The values, with `filler` in the lanes beyond the row.
  [[nodiscard]] HWY_INLINE Vector fill_beyond(Vector values, Vector filler) const {
    return kWhole ? values : hn::IfThenElse(hn::FirstN(kTag, count), values, filler);
  }

  [[nodiscard]] HWY_INLINE Vector zero_beyond(Vector values) const {
    return fill_beyond(values, hn::Zero(kTag));
  }
};

/// Calls `visit(part)` with each RowPart of a row.
template <typename Visit>
HWY_INLINE void for_each_vector(int64_t length, const Visit& visit) {
  int64_t start = 0;
  for (; start + kLanes <= length; start += kLanes) {
    visit(RowPart<true>{.start = start, .count = kLanes});
  }
  if (start < length) {
    visit(RowPart<false>{.start = start, .count = static_cast<size_t>(length - start)});
  }
}

inline constexpr int64_t kBlockLength = 64 * kLanes;

/// Calls `visit(start, length)` for each block of a row. The errors of a float32 sum grow with its
/// length, so each block is summed by itself, and their sums are added in float64.
template <typename Visit>
HWY_INLINE void for_each_block(int64_t length, const Visit& visit) {
  for (int64_t start = 0; start < length; start += kBlockLength) {
    visit(start, std::min(kBlockLength, length - start));
  }
}

}  // namespace tenon::nn::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
