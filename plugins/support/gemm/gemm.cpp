#include "gemm/gemm.hpp"

#include <algorithm>
#include <tenon/sdk/dim.hpp>

#include "gemm/block.hpp"
#include "gemm/panel.hpp"

namespace tenon::gemm {
namespace {

/// About as many multiply-adds as take the time of one cheap element operation.
constexpr int64_t kMultiplyAddsPerOperation = 4;

/// Of rows that are a multiple of this apart, a block's part reaches only half of the cache's sets.
constexpr int64_t kCrowdingStride = 2 * kBlockDepth;

/// A row-major matrix is packed so many rows at a time, so that it is read nearly in order.
constexpr int64_t kPackedBandRows = 16;

/// Any other is packed in parts of so many rows, between which a cancelled call ends.
constexpr int64_t kCheckedRows = 4096;

}  // namespace

int64_t packed_count(int64_t depth, int64_t columns) {
  const int64_t width = panel_width();
  return (sdk::ceil_divide(columns, width) * width * depth).value();
}

void pack(const Matrix& right, float* packed, sdk::Threads threads) {
  const int64_t width = panel_width();
  const int64_t band = right.column_stride == 1 ? kPackedBandRows : kCheckedRows;
  const auto pack_panels = [&](int64_t begin, int64_t end) {
    for (int64_t row = 0; row < right.rows; row += band) {
      if (row > 0 && row % kCheckedRows == 0) {
        threads.check_cancelled();
      }
      for (int64_t column = begin * width; column < end * width; column += width) {
        Matrix part = right;
        part.data += (row * right.row_stride) + (column * right.column_stride);
        part.rows = std::min(band, right.rows - row);
        part.columns = std::min(width, right.columns - column);
        pack_panel(part, packed + (column * right.rows) + (row * width));
      }
    }
  };
  threads.parallel_for(ceil_divide(right.columns, width), sdk::grain_for(right.rows * width),
                       pack_panels);
}

void unpack(const float* packed, const Matrix& like, float* right, sdk::Threads threads) {
  const int64_t width = panel_width();
  const auto unpack_panels = [&](int64_t begin, int64_t end) {
    for (int64_t first = begin * width; first < end * width; first += width) {
      const int64_t columns = std::min(width, like.columns - first);
      for (int64_t row = 0; row < like.rows; ++row) {
        const float* from = packed + (first * like.rows) + (row * width);
        float* to = right + (row * like.row_stride) + (first * like.column_stride);
        for (int64_t column = 0; column < columns; ++column) {
          to[column * like.column_stride] = from[column];
        }
      }
    }
  };
  threads.parallel_for(ceil_divide(like.columns, width), sdk::grain_for(like.rows * width),
                       unpack_panels);
}

int64_t grain_for(int64_t rows, int64_t columns, int64_t depth) {
  // Even a single row has to fetch the whole right operand.
  const auto bounded = [](int64_t size, int64_t least) {
    return std::clamp(size, least, sdk::kParallelGrain);
  };
  return sdk::grain_for(bounded(rows, kTileRows / 2) * bounded(columns, 1) * bounded(depth, 1) /
                        kMultiplyAddsPerOperation);
}

void multiply(const Product& product, sdk::Threads threads) {
  const int64_t width = panel_width();
  const int64_t panels = ceil_divide(product.columns, width);
  const int64_t panel_floats =
      product.depth * width * element_bytes(product.packed_dtype) / int64_t{sizeof(float)};
  const bool is_crowded = product.left_stride % kCrowdingStride == 0 && product.rows > kBlockRows;
  const int64_t block_rows =
      block_size(product.rows, is_crowded ? kBlockRows / 2 : kBlockRows, kTileRows);

  // An item is one panel for one block of rows.
  const auto multiply_items = [&](int64_t begin, int64_t end) {
    for (int64_t block = begin / panels; block * panels < end; ++block) {
      const int64_t first = block * panels;
      const Range own{.begin = std::max(begin, first) - first,
                      .end = std::min(end - first, panels)};

      // After its last panel, a thread most likely goes on with the one behind it.
      multiply_block(
          product,
          {.rows = {block * block_rows, std::min((block + 1) * block_rows, product.rows)},
           .panels = own,
           .following = product.packed + (own.end % panels * panel_floats)},
          threads);
    }
  };
  threads.parallel_for(ceil_divide(product.rows, block_rows) * panels,
                       grain_for(std::min(product.rows, block_rows), width, product.depth),
                       multiply_items);
}

}  // namespace tenon::gemm
