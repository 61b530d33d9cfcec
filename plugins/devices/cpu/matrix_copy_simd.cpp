// Moving elements is bound by memory, so 128-bit vectors do, and no dispatch is needed.
#include <hwy/highway.h>

#include <array>
#include <cstddef>
#include <cstring>

#include "matrix_copy.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <typename T>
constexpr int64_t kLanes = 16 / sizeof(T);

/// Transposes a square of vectors: each perfect shuffle moves one bit of the index from row to
/// lane.
template <typename T>
HWY_INLINE void transpose_square(const T* from, int64_t from_stride, T* to, int64_t to_stride) {
  constexpr int64_t kSide = kLanes<T>;
  const hn::Full128<T> tag;
  std::array<hn::Vec128<T>, kSide> rows;

#pragma GCC unroll 16
  for (int64_t row = 0; row < kSide; ++row) {
    rows[row] = hn::LoadU(tag, from + (row * from_stride));
  }
#pragma GCC unroll 4
  for (int64_t span = 1; span < kSide; span *= 2) {
    const auto before = rows;
#pragma GCC unroll 8
    for (int64_t row = 0; row < kSide / 2; ++row) {
      rows[2 * row] = hn::InterleaveLower(tag, before[row], before[row + (kSide / 2)]);
      rows[(2 * row) + 1] = hn::InterleaveUpper(tag, before[row], before[row + (kSide / 2)]);
    }
  }
#pragma GCC unroll 16
  for (int64_t row = 0; row < kSide; ++row) {
    hn::StoreU(rows[row], tag, to + (row * to_stride));
  }
}

/// Needs a source with dense columns, and sides of at least one square. At the edges, squares
/// overlap.
template <typename T>
void transpose(const MatrixCopy layout, const T* from, T* to) {
  constexpr int64_t kSide = kLanes<T>;
  for (int64_t next_row = 0; next_row < layout.rows; next_row += kSide) {
    const int64_t row = HWY_MIN(next_row, layout.rows - kSide);
    for (int64_t next_column = 0; next_column < layout.columns; next_column += kSide) {
      const int64_t column = HWY_MIN(next_column, layout.columns - kSide);
      transpose_square(from + (column * layout.from_column_stride) + row, layout.from_column_stride,
                       to + (row * layout.to_row_stride) + column, layout.to_row_stride);
    }
  }
}

/// Needs rows of at least one vector.
template <typename T>
void fill_rows(const MatrixCopy layout, const T* from, T* to) {
  const hn::Full128<T> tag;
  for (int64_t row = 0; row < layout.rows; ++row) {
    T element;
    std::memcpy(&element, from + (row * layout.from_row_stride), sizeof(T));
    const auto repeated = hn::Set(tag, element);

    T* target = to + (row * layout.to_row_stride);
    const int64_t last = layout.columns - kLanes<T>;
#pragma GCC unroll 4
    for (int64_t column = 0; column < last; column += kLanes<T>) {
      hn::StoreU(repeated, tag, target + column);
    }
    hn::StoreU(repeated, tag, target + last);
  }
}

template <typename T>
void copy_strided(const T* from, int64_t from_stride, T* to, int64_t to_stride, int64_t length) {
  for (int64_t index = 0; index < length; ++index) {
    std::memcpy(to + (index * to_stride), from + (index * from_stride), sizeof(T));
  }
}

template <typename T>
void copy_typed(const MatrixCopy layout, const void* source, void* target) {
  const auto* from = static_cast<const T*>(source);
  auto* to = static_cast<T*>(target);

  if (layout.columns < kLanes<T>) {
    for (int64_t column = 0; column < layout.columns; ++column) {
      copy_strided(from + (column * layout.from_column_stride), layout.from_row_stride, to + column,
                   layout.to_row_stride, layout.rows);
    }
  } else if (layout.from_column_stride == 1) {
    for (int64_t row = 0; row < layout.rows; ++row) {
      std::memcpy(to + (row * layout.to_row_stride), from + (row * layout.from_row_stride),
                  layout.columns * sizeof(T));
    }
  } else if (layout.from_column_stride == 0) {
    fill_rows(layout, from, to);
  } else if (layout.from_row_stride == 1 && layout.rows >= kLanes<T>) {
    transpose(layout, from, to);
  } else {
    for (int64_t row = 0; row < layout.rows; ++row) {
      copy_strided(from + (row * layout.from_row_stride), layout.from_column_stride,
                   to + (row * layout.to_row_stride), 1, layout.columns);
    }
  }
}

}  // namespace

void copy_matrix(const MatrixCopy& layout, const void* from, void* to) {
  switch (layout.element_bytes) {
    case sizeof(uint8_t):
      return copy_typed<uint8_t>(layout, from, to);
    case sizeof(uint16_t):
      return copy_typed<uint16_t>(layout, from, to);
    case sizeof(uint32_t):
      return copy_typed<uint32_t>(layout, from, to);
    default:
      return copy_typed<uint64_t>(layout, from, to);
  }
}

}  // namespace tenon::cpu
HWY_AFTER_NAMESPACE();
