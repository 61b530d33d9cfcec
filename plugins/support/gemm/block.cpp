#include "gemm/block.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "gemm/panel.hpp"

namespace tenon::gemm {
namespace {

/// A long sum asks whether its call was cancelled after so many blocks of its depth.
constexpr int64_t kBlocksPerCheck = 16;

/// How many floats one row of a panel takes.
int64_t panel_pitch(const Product& product, int64_t width) {
  return product.packed_dtype == sdk::DType::float32 ? width : width / 2;
}

/// The share of a product that lies in these rows, this panel and this part of the depth.
Product part_of(const Product& whole, Range rows, int64_t panel, Range depth, int64_t width) {
  Product part =
      window_of(whole, rows, {panel * width, std::min((panel + 1) * width, whole.columns)});
  part.depth = depth.end - depth.begin;
  part.left += depth.begin;
  part.packed = whole.packed + (((panel * whole.depth) + depth.begin) * panel_pitch(whole, width));
  if (depth.end < whole.depth) {
    part.epilogue = {.bias = part.epilogue.bias};
  }
  return part;
}

/// Adds up one row of a panel again in float64, where no partial sum overflows. A row that is not
/// finite itself is left as it is.
[[gnu::noinline]] void mend_overflows(Product line, int64_t width) {
  if (!std::all_of(line.left, line.left + line.depth, [](float x) { return std::isfinite(x); })) {
    return;
  }

  std::vector<double> sums(line.columns);
  if (line.epilogue.bias != nullptr) {
    std::copy_n(line.epilogue.bias, line.columns, sums.begin());
  }
  sdk::visit_dtype<kPackedDTypes>(line.packed_dtype, [&]<typename T>() {
    const auto* weights = reinterpret_cast<const T*>(line.packed);
    for (int64_t step = 0; step < line.depth; ++step) {
      for (int64_t column = 0; column < line.columns; ++column) {
        sums[column] += double{line.left[step]} * float{weights[(step * width) + column]};
      }
    }
  });
  std::ranges::transform(sums, line.output, [](double sum) { return static_cast<float>(sum); });
  finish_panel(line);
}

}  // namespace

Product window_of(const Product& whole, Range rows, Range columns) {
  Product part = whole;
  part.rows = rows.end - rows.begin;
  part.columns = columns.end - columns.begin;
  part.left += rows.begin * whole.left_stride;
  part.packed = nullptr;
  part.output += (rows.begin * whole.output_stride) + columns.begin;

  Epilogue& epilogue = part.epilogue;
  if (epilogue.bias != nullptr) {
    epilogue.bias += columns.begin;
  }
  if (epilogue.residual != nullptr) {
    epilogue.residual += (rows.begin * epilogue.residual_stride) + columns.begin;
  }
  return part;
}

void multiply_block(const Product& product, const Block& block, sdk::Threads threads) {
  const int64_t width = panel_width();
  const int64_t pitch = panel_pitch(product, width);
  const int64_t block_depth = block_size(product.depth, kBlockDepth, 1);
  const auto [rows, panels, following] = block;

  Range depth{.begin = 0, .end = 0};
  for (int64_t done = 1; done == 1 || depth.end < product.depth; ++done) {
    depth = {.begin = depth.end, .end = std::min(depth.end + block_depth, product.depth)};
    const bool is_last = depth.end == product.depth;
    const float* next_part =
        is_last ? following
                : product.packed + (((panels.begin * product.depth) + depth.end) * pitch);

    for (int64_t panel = panels.begin; panel < panels.end; ++panel) {
      const Product part = part_of(product, rows, panel, depth, width);
      const float* upcoming =
          panel + 1 < panels.end ? part.packed + (product.depth * pitch) : next_part;
      const bool is_finite =
          multiply_panel({.product = part, .continues = depth.begin > 0, .upcoming = upcoming});

      for (int64_t row = rows.begin; !is_finite && is_last && row < rows.end; ++row) {
        threads.check_cancelled();
        mend_overflows(part_of(product, {row, row + 1}, panel, {0, product.depth}, width), width);
      }
    }
    if (done % kBlocksPerCheck == 0) {
      threads.check_cancelled();
    }
  }
}

}  // namespace tenon::gemm
