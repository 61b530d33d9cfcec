#include "gemm/weights.hpp"

#include <algorithm>
#include <cstddef>

#include "gemm/block.hpp"
#include "gemm/dots.hpp"
#include "gemm/panel.hpp"

namespace tenon::gemm {
namespace {

/// Up to so many rows, dot products cost less than packing each panel.
constexpr int64_t kMostDottedRows = 4;

/// A panel is packed again for each group of so many rows, which stay in the caches meanwhile.
constexpr int64_t kGroupRows = 4 * kBlockRows;

/// 16-bit floats move so many rows at a time, which uses up a cache line in either layout.
constexpr int64_t kBandRows = 32;

Matrix floats_of(const Weights& right) {
  return {static_cast<const float*>(right.data), right.rows, right.columns, right.row_stride,
          right.column_stride};
}

Weights columns_of(Weights right, Range columns) {
  right.data = static_cast<std::byte*>(right.data) +
               (columns.begin * right.column_stride * element_bytes(right.dtype));
  right.columns = columns.end - columns.begin;
  return right;
}

/// Calls `visit(first element, its place in the packed form, count)` for each row of each panel.
template <typename Visit>
void for_each_panel_row(const Weights& right, sdk::Threads threads, const Visit& visit) {
  const int64_t width = panel_width();
  const auto visit_panels = [&](int64_t begin, int64_t end) {
    for (int64_t band = 0; band < right.rows; band += kBandRows) {
      for (int64_t first = begin * width; first < end * width; first += width) {
        uint16_t* columns = static_cast<uint16_t*>(right.data) + (first * right.column_stride);
        for (int64_t row = band; row < std::min(band + kBandRows, right.rows); ++row) {
          visit(columns + (row * right.row_stride), (first * right.rows) + (row * width),
                std::min(width, right.columns - first));
        }
      }
    }
  };
  threads.parallel_for(ceil_divide(right.columns, width), sdk::grain_for(right.rows * width),
                       visit_panels);
}

/// Multiplies by at most one panel's columns. The memory behind them is most likely read next.
void multiply_columns(Product product, const Weights& right, float* scratch, sdk::Threads threads) {
  product.packed = scratch;
  product.packed_dtype = right.dtype;
  if (product.rows <= kMostDottedRows) {
    // Sums that are not finite are made again below, which mends an overflow.
    write_dots(product, right);
    if (finish_panel(product)) {
      return;
    }
  }

  pack_weights(right, scratch);
  const auto* following =
      static_cast<const float*>(columns_of(right, {right.columns, right.columns}).data);
  const int64_t block_rows = block_size(product.rows, kBlockRows, kTileRows);
  for (int64_t row = 0; row < product.rows; row += block_rows) {
    const Range rows{.begin = row, .end = std::min(row + block_rows, product.rows)};
    multiply_block(product, {.rows = rows, .panels = {0, 1}, .following = following}, threads);
  }
}

}  // namespace

void pack_weights(const Weights& right, void* packed, sdk::Threads threads) {
  if (right.dtype == sdk::DType::float32) {
    pack(floats_of(right), static_cast<float*>(packed), threads);
    return;
  }

  const auto pack_row = [packed, stride = right.column_stride, width = panel_width()](
                            const uint16_t* from, int64_t place, int64_t count) {
    uint16_t* to = static_cast<uint16_t*>(packed) + place;
    if (stride == 1) {
      std::copy_n(from, count, to);
    }
    for (int64_t column = 0; stride != 1 && column < count; ++column) {
      to[column] = from[column * stride];
    }
    std::fill(to + count, to + width, 0);
  };
  for_each_panel_row(right, threads, pack_row);
}

void unpack_weights(const void* packed, const Weights& right, sdk::Threads threads) {
  if (right.dtype == sdk::DType::float32) {
    unpack(static_cast<const float*>(packed), floats_of(right), static_cast<float*>(right.data),
           threads);
    return;
  }

  for_each_panel_row(right, threads, [&](uint16_t* to, int64_t place, int64_t count) {
    for (int64_t column = 0; column < count; ++column) {
      to[column * right.column_stride] = static_cast<const uint16_t*>(packed)[place + column];
    }
  });
}

void multiply_unpacked(const Product& product, const Weights& right, float* scratch,
                       sdk::Threads threads) {
  const int64_t width = panel_width();
  const int64_t panels = ceil_divide(product.columns, width);
  const int64_t group_rows = block_size(product.rows, kGroupRows, kTileRows);

  // An item is one panel for one group of rows.
  const auto multiply_items = [&](int64_t begin, int64_t end, int worker) {
    for (int64_t item = begin; item < end; ++item) {
      const int64_t row = item / panels * group_rows;
      const int64_t column = item % panels * width;
      const Range columns{.begin = column, .end = std::min(column + width, product.columns)};
      multiply_columns(window_of(product, {row, std::min(row + group_rows, product.rows)}, columns),
                       columns_of(right, columns), scratch + (worker * width * product.depth),
                       threads);
    }
  };
  threads.parallel_for(ceil_divide(product.rows, group_rows) * panels,
                       grain_for(std::min(product.rows, group_rows), width, product.depth),
                       multiply_items);
}

}  // namespace tenon::gemm
