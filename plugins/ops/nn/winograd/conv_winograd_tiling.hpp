#pragma once

#include <algorithm>
#include <cstdint>

#include "conv/conv.hpp"
#include "conv_winograd_simd.hpp"

namespace tenon::nn::winograd {

/// The part of a tile that lies in the output.
struct Tile {
  int64_t image;
  int64_t top;
  int64_t left;
  int64_t rows;
  int64_t columns;
};

/// The tiles that cover a convolution's output. Like pixels, they are numbered row by row through
/// all images.
struct Tiling {
  explicit Tiling(const Convolution& conv)
      : height(conv.window.axes[0]),
        width(conv.window.axes[1]),
        rows((height.output + kTile - 1) / kTile),
        columns((width.output + kTile - 1) / kTile),
        count(conv.batch * rows * columns) {}

  [[nodiscard]] Tile tile(int64_t number) const {
    const int64_t top = number / columns % rows * kTile;
    const int64_t left = number % columns * kTile;
    return {.image = number / columns / rows,
            .top = top,
            .left = left,
            .rows = std::min(kTile, height.output - top),
            .columns = std::min(kTile, width.output - left)};
  }

  /// The output pixel at which a row of a tile starts.
  [[nodiscard]] int64_t first_pixel(const Tile& tile, int64_t row = 0) const {
    return (((tile.image * height.output) + tile.top + row) * width.output) + tile.left;
  }

  /// Calls `visit(row, column, input_pixel)` for each place of a tile's patch that is no padding.
  template <typename Visit>
  void for_each_patch_pixel(const Tile& tile, const Visit& visit) const {
    const int64_t top = tile.top - height.before;
    const int64_t left = tile.left - width.before;
    const int64_t end_row = std::min(kPatch, height.input - top);
    const int64_t end_column = std::min(kPatch, width.input - left);

    for (int64_t row = std::max<int64_t>(-top, 0); row < end_row; ++row) {
      const int64_t row_start = (((tile.image * height.input) + top + row) * width.input) + left;
      for (int64_t column = std::max<int64_t>(-left, 0); column < end_column; ++column) {
        visit(row, column, row_start + column);
      }
    }
  }

  WindowAxis height;
  WindowAxis width;

  // Tiles: down and across one image, and in all.
  int64_t rows;
  int64_t columns;
  int64_t count;
};

}  // namespace tenon::nn::winograd
