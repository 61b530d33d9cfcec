#include "gemm/gemm.hpp"

#include <algorithm>
#include <cmath>
#include <tenon/sdk/dim.hpp>
#include <vector>

#include "gemm/panel.hpp"

namespace tenon::gemm {
namespace {

/// About as many multiply-adds as take the time of one cheap element operation.
constexpr int64_t kMultiplyAddsPerOperation = 4;

/// Of rows that are a multiple of this apart, a block's part reaches only half of the cache's sets.
constexpr int64_t kCrowdingStride = 2 * kBlockDepth;

/// A row-major matrix is packed so many rows at a time, so that it is read nearly in order.
constexpr int64_t kPackedBandRows = 16;

int64_t ceil_divide(int64_t dividend, int64_t divisor) {
  return (dividend + divisor - 1) / divisor;
}

/// The size of the fewest, nearly equal blocks of at most `limit` that cover `total`.
int64_t block_size(int64_t total, int64_t limit, int64_t multiple) {
  const int64_t blocks = ceil_divide(total, limit);
  return blocks <= 1 ? limit : ceil_divide(total, blocks * multiple) * multiple;
}

struct Range {
  int64_t begin;
  int64_t end;
};

/// The share of a product that lies in these rows, this panel and this part of the depth.
Product part_of(const Product& whole, Range rows, Range columns, Range depth, int64_t width) {
  Product part{.rows = rows.end - rows.begin,
               .columns = columns.end - columns.begin,
               .depth = depth.end - depth.begin,
               .left = whole.left + (rows.begin * whole.left_stride) + depth.begin,
               .left_stride = whole.left_stride,
               .packed = whole.packed + (columns.begin * whole.depth) + (depth.begin * width),
               .output = whole.output + (rows.begin * whole.output_stride) + columns.begin,
               .output_stride = whole.output_stride};

  const Epilogue& epilogue = whole.epilogue;
  if (depth.end == whole.depth) {
    part.epilogue = epilogue;
    if (epilogue.residual != nullptr) {
      part.epilogue.residual += (rows.begin * epilogue.residual_stride) + columns.begin;
    }
  }
  part.epilogue.bias = epilogue.bias == nullptr ? nullptr : epilogue.bias + columns.begin;
  return part;
}

/// Adds up one panel's rows again in float64, where no partial sum overflows. A row that is not
/// finite itself is left as it is.
[[gnu::noinline]] void mend_overflows(const Product& whole, Range rows, Range columns,
                                      int64_t width) {
  std::vector<double> sums(columns.end - columns.begin);
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    Product line = part_of(whole, {row, row + 1}, columns, {0, whole.depth}, width);
    if (!std::all_of(line.left, line.left + line.depth, [](float x) { return std::isfinite(x); })) {
      continue;
    }

    for (int64_t column = 0; column < line.columns; ++column) {
      sums[column] = line.epilogue.bias == nullptr ? 0 : line.epilogue.bias[column];
    }
    for (int64_t step = 0; step < line.depth; ++step) {
      for (int64_t column = 0; column < line.columns; ++column) {
        sums[column] += double{line.left[step]} * line.packed[(step * width) + column];
      }
    }
    std::ranges::transform(sums, line.output, [](double sum) { return static_cast<float>(sum); });

    // With no depth left, only the rest of the epilogue is applied.
    line.depth = 0;
    multiply_panel({.product = line, .continues = true, .upcoming = line.packed});
  }
}

void multiply_block(const Product& product, Range rows, Range panels, int64_t width) {
  const int64_t block_depth = block_size(product.depth, kBlockDepth, 1);
  const int64_t panel_count = product.depth * width;

  Range depth{.begin = 0, .end = 0};
  do {
    depth = {.begin = depth.end, .end = std::min(depth.end + block_depth, product.depth)};
    for (int64_t panel = panels.begin; panel < panels.end; ++panel) {
      const Range columns{.begin = panel * width,
                          .end = std::min((panel + 1) * width, product.columns)};
      const Product part = part_of(product, rows, columns, depth, width);

      // After its last panel, a thread most likely goes on with the one behind it.
      const float* upcoming = part.packed + panel_count;
      if (panel + 1 == panels.end && depth.end < product.depth) {
        upcoming = product.packed + (panels.begin * panel_count) + (depth.end * width);
      } else if (panel + 1 == panels.end) {
        upcoming = product.packed + (columns.end < product.columns ? panels.end * panel_count : 0);
      }
      const bool is_finite =
          multiply_panel({.product = part, .continues = depth.begin > 0, .upcoming = upcoming});
      if (!is_finite && depth.end == product.depth) {
        mend_overflows(product, rows, columns, width);
      }
    }
  } while (depth.end < product.depth);
}

}  // namespace

int64_t packed_count(int64_t depth, int64_t columns) {
  const int64_t width = panel_width();
  return (sdk::ceil_divide(columns, width) * width * depth).value();
}

void pack(const Matrix& right, float* packed, sdk::Threads threads) {
  const int64_t width = panel_width();
  const int64_t band = right.column_stride == 1 ? kPackedBandRows : right.rows;
  const auto pack_panels = [&](int64_t begin, int64_t end) {
    for (int64_t row = 0; row < right.rows; row += band) {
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
  return sdk::grain_for(bounded(rows, kTileRows) * bounded(columns, 1) * bounded(depth, 1) /
                        kMultiplyAddsPerOperation);
}

void multiply(const Product& product, sdk::Threads threads) {
  const int64_t width = panel_width();
  const int64_t panels = ceil_divide(product.columns, width);
  const bool is_crowded = product.left_stride % kCrowdingStride == 0 && product.rows > kBlockRows;
  const int64_t block_rows =
      block_size(product.rows, is_crowded ? kBlockRows / 2 : kBlockRows, kTileRows);

  // An item is one panel for one block of rows.
  const auto multiply_items = [&](int64_t begin, int64_t end) {
    for (int64_t block = begin / panels; block * panels < end; ++block) {
      const int64_t first = block * panels;
      multiply_block(
          product,
          {.begin = block * block_rows, .end = std::min((block + 1) * block_rows, product.rows)},
          {.begin = std::max(begin, first) - first, .end = std::min(end - first, panels)}, width);
    }
  };
  threads.parallel_for(ceil_divide(product.rows, block_rows) * panels,
                       grain_for(std::min(product.rows, block_rows), width, product.depth),
                       multiply_items);
}

}  // namespace tenon::gemm
