// Moving elements is bound by memory, so 128-bit vectors do, and no dispatch is needed.
#include <hwy/cache_control.h>
#include <hwy/highway.h>

#include <array>
#include <cstddef>
#include <cstdlib>
#include <cstring>

#include "matrix_copy.hpp"
#include "streaming.hpp"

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
/// overlap. It walks along the lines of the side that has them further apart, as those evict each
/// other from the cache.
template <typename T>
void transpose(const MatrixCopy layout, const T* from, T* to) {
  constexpr int64_t kSide = kLanes<T>;
  const bool follows_source = std::abs(layout.from_column_stride) > layout.to_row_stride;
  const int64_t lines = follows_source ? layout.columns : layout.rows;
  const int64_t length = follows_source ? layout.rows : layout.columns;

  for (int64_t next_line = 0; next_line < lines; next_line += kSide) {
    const int64_t line = HWY_MIN(next_line, lines - kSide);
    for (int64_t next_place = 0; next_place < length; next_place += kSide) {
      const int64_t place = HWY_MIN(next_place, length - kSide);
      const int64_t row = follows_source ? place : line;
      const int64_t column = follows_source ? line : place;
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

void stream_bytes(const std::byte* from, std::byte* to, int64_t bytes) {
  // Only whole cache lines gain from it.
  constexpr int64_t kLine = 64;
  const auto misaligned = static_cast<int64_t>(-reinterpret_cast<uintptr_t>(to) % kLine);
  const int64_t begin = HWY_MIN(misaligned, bytes);
  const int64_t end = bytes - ((bytes - begin) % kLine);

  const hn::Full128<uint8_t> tag;
  for (int64_t place = begin; place < end; place += kLanes<uint8_t>) {
    hn::Stream(hn::LoadU(tag, reinterpret_cast<const uint8_t*>(from + place)), tag,
               reinterpret_cast<uint8_t*>(to + place));
  }
  if (end - begin < bytes) {
    std::memcpy(to, from, begin);
    std::memcpy(to + end, from + end, bytes - end);
  }
}

void finish_streaming() { hwy::FlushStream(); }

}  // namespace tenon::cpu
HWY_AFTER_NAMESPACE();
