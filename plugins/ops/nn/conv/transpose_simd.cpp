#include "transpose_simd.hpp"

#include <algorithm>
#include <bit>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "conv/transpose_simd.cpp"
#include <hwy/foreach_target.h>  // IWYU pragma: keep
#include <hwy/highway.h>

#include "vector_loop-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::nn::HWY_NAMESPACE {
namespace {

int64_t vector_lanes() { return kLanes; }

/// Transposes the square at a row and a column. Unless it is whole, the matrix ends inside it.
template <bool kWhole>
HWY_INLINE void transpose_square(const Transposition& matrix, int64_t row, int64_t column) {
  const RowPart<kWhole> read{column,
                             static_cast<size_t>(std::min(matrix.columns - column, kLanes))};
  const RowPart<kWhole> written{row, static_cast<size_t>(std::min(matrix.rows - row, kLanes))};

  Vector lines[kLanes];
  unrolled<kLanes>([&](int line) HWY_ATTR {
    lines[line] = kWhole || row + line < matrix.rows
                      ? read.load(matrix.from + ((row + line) * matrix.from_stride))
                      : hn::Zero(kTag);
  });

  // Each perfect shuffle rotates the bits of an element's place by one.
  unrolled<std::countr_zero(size_t{kLanes})>([&](int /*round*/) HWY_ATTR {
    Vector shuffled[kLanes];
    unrolled<kLanes / 2>([&](int line) HWY_ATTR {
      const Vector other = lines[line + (kLanes / 2)];
      shuffled[2 * line] = hn::InterleaveWholeLower(kTag, lines[line], other);
      shuffled[(2 * line) + 1] = hn::InterleaveWholeUpper(kTag, lines[line], other);
    });
    unrolled<kLanes>([&](int line) HWY_ATTR { lines[line] = shuffled[line]; });
  });

  unrolled<kLanes>([&](int line) HWY_ATTR {
    if (kWhole || column + line < matrix.columns) {
      float* target = matrix.to + ((column + line) * matrix.to_stride);
      if (written.count == kLanes) {
        hn::StoreU(lines[line], kTag, target + row);
      } else {
        written.store(lines[line], target);
      }
    }
  });
}

HWY_FLATTEN void transpose_matrix(const Transposition& whole) {
  constexpr int64_t kColours = 3;
  const Transposition matrix = whole;

  int64_t first = 0;
  if (matrix.rows == kColours && matrix.to_stride == kColours) {
    for (; first + kLanes <= matrix.columns; first += kLanes) {
      const float* red = matrix.from + first;
      hn::StoreInterleaved3(hn::LoadU(kTag, red), hn::LoadU(kTag, red + matrix.from_stride),
                            hn::LoadU(kTag, red + (2 * matrix.from_stride)), kTag,
                            matrix.to + (first * kColours));
    }
  }

  // Along the longer side lie the longer runs of adjacent memory.
  const bool is_wide = matrix.columns > matrix.rows;
  const int64_t shorter = std::min(matrix.rows, matrix.columns);
  const int64_t longer = std::max(matrix.rows, matrix.columns);
  for (int64_t across = 0; across < shorter; across += kLanes) {
    for (int64_t along = first; along < longer; along += kLanes) {
      const int64_t row = is_wide ? across : along;
      const int64_t column = is_wide ? along : across;
      if (across + kLanes <= shorter && along + kLanes <= longer) {
        transpose_square<true>(matrix, row, column);
      } else {
        transpose_square<false>(matrix, row, column);
      }
    }
  }
}

}  // namespace
}  // namespace tenon::nn::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::nn {

HWY_EXPORT(vector_lanes);
HWY_EXPORT(transpose_matrix);

int64_t vector_lanes() { return HWY_DYNAMIC_DISPATCH(vector_lanes)(); }

void transpose_matrix(const Transposition& matrix) {
  HWY_DYNAMIC_DISPATCH(transpose_matrix)(matrix);
}

}  // namespace tenon::nn
#endif
