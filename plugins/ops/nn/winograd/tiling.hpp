#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "conv/conv.hpp"
#include "transforms_simd.hpp"

namespace tenon::nn::winograd {

/// The most tiles that are computed together.
inline constexpr int64_t kMostBlockTiles = 56;

/// The guard weighs all the pixels among a block's windows, which must not lie too far apart.
inline constexpr int64_t kMostDilation = 16;
inline constexpr int64_t kMostTaps = 32;

/// The part of a tile that lies in the output.
struct Tile {
  int64_t image;
  int64_t top;
  int64_t left;
  int64_t rows;
  int64_t columns;
};

/// Tiles with adjacent numbers.
struct TileRange {
  int64_t begin;
  int64_t end;
};

/// The tiles that cover a convolution's output: squares for 3x3 windows, and lines for windows that
/// lie in one row, where each row counts as an image. A line's pixels lie one dilation apart, so
/// that many lines interleave. Like pixels, tiles are numbered row by row through all images.
struct Tiling {
  /// Whether a convolution has windows of either kind.
  static bool fits(const Window& window);

  explicit Tiling(const Convolution& conv);

  [[nodiscard]] bool has_squares() const { return height.size > 1; }
  [[nodiscard]] int64_t points() const { return has_squares() ? kPatch * kPatch : kPatch; }

  /// Into how many parts of kTaps the filters are cut.
  [[nodiscard]] int64_t parts() const { return (width.size + kTaps - 1) / kTaps; }

  [[nodiscard]] Tile tile(int64_t number) const;

  /// The output pixel at which a row of a tile starts.
  [[nodiscard]] int64_t first_pixel(const Tile& tile, int64_t row = 0) const {
    return (((tile.image * height.output) + tile.top + row) * width.output) + tile.left;
  }

  /// The input pixel at which a row of a tile's patch starts, or -1 if that row is padding.
  [[nodiscard]] int64_t input_row_start(const Tile& tile, int64_t row) const {
    const int64_t place = tile.top + row - height.before;
    return place < 0 || place >= height.input ? -1
                                              : ((tile.image * height.input) + place) * width.input;
  }

  /// Calls `visit(row, column, input_pixel)` for each place in the patch of a part of the filters
  /// that lies in the input and in one of the tile's windows.
  template <typename Visit>
  void for_each_patch_pixel(const Tile& tile, int64_t part, const Visit& visit) const {
    const int64_t length = std::min(kPatch, tile.columns + width.size - 1 - (part * kTaps));
    const int64_t left = tile.left + (part * kTaps * width.dilation) - width.before;
    for (int64_t row = 0; row < tile.rows + height.size - 1; ++row) {
      const int64_t start = input_row_start(tile, row);
      for (int64_t column = 0; start >= 0 && column < length; ++column) {
        const int64_t place = left + (column * width.dilation);
        if (place >= 0 && place < width.input) {
          visit(row, column, start + place);
        }
      }
    }
  }

  /// Calls `visit(stretch)` for the part of a range in each row of tiles.
  template <typename Visit>
  void for_each_stretch(TileRange range, const Visit& visit) const {
    for (int64_t begin = range.begin; begin < range.end;) {
      const int64_t end = std::min(range.end, begin + columns - (begin % columns));
      visit(TileRange{begin, end});
      begin = end;
    }
  }

  /// The output pixels of those tiles in a range that have one verdict.
  [[nodiscard]] std::vector<PixelRun> runs_of(TileRange range, const bool* verdicts,
                                              bool wanted) const;

  WindowAxis height;
  WindowAxis width;

  // Tiles: down and across one image, and in all.
  int64_t rows;
  int64_t columns;
  int64_t count;
};

}  // namespace tenon::nn::winograd
