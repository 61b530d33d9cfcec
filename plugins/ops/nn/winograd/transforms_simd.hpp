#pragma once

#include <cstdint>

#include "conv/conv_operands.hpp"
#include "panel.hpp"

/// Winograd's F(4, 3). A patch of 6 inputs and a filter of 3 taps each become 6 points, whose
/// products give a tile of 4 outputs. On a square the same is done along both axes.
namespace tenon::nn::winograd {

inline constexpr int64_t kTile = 4;
inline constexpr int64_t kTaps = 3;
inline constexpr int64_t kPatch = kTile + kTaps - 1;

/// The channels that are multiplied together. Their filters stay in the first-level cache.
inline constexpr int64_t kChannelBlock = 32;

/// The most vectors of filters in a panel.
inline constexpr int64_t kPanelVectors = 2;

inline constexpr int64_t kCacheLine = 64 / sizeof(float);

/// Transformed values: a row of adjacent floats for each point, `stride` apart.
struct Points {
  [[nodiscard]] float* row(int64_t point) const { return data + (point * stride); }

  /// The same rows, from a column on.
  [[nodiscard]] Points from(int64_t column) const { return {data + column, stride}; }

  float* data;
  int64_t stride;
};

/// The transformed patches of some tiles, times a panel's first so many filters. The filters are
/// transformed on the way, which is cheaper than reading all their points from memory.
struct TileProducts {
  Points patches;  ///< Each tile's are kChannelBlock after the last's.
  int64_t tiles;
  Panel panel;
  int64_t filters;
  Points products;  ///< Each tile's are the panel's width after the last's.
};

/// The part of a tile that lies in the output, for some adjacent filters.
struct OutputTile {
  int64_t rows;
  int64_t columns;
  int64_t first_filter;
  int64_t filters;

  // In floats: where its first pixel starts, and the distances to the next.
  int64_t place;
  int64_t row_stride;
  int64_t column_stride;
};

/// The three steps, for lines or for squares.
struct Transforms {
  /// Gets where each pixel of a patch has its channels. Each block of channels has rows of its own.
  /// A longer filter is cut into parts of kTaps, whose patches' rows follow each other.
  void (*transform_patch)(const float* const* pixels, int64_t channels, Points points);

  void (*multiply)(const TileProducts& job);

  /// Transforms the products of a tile back, and stores them without the activation.
  void (*finish_tile)(Points products, OutputTile tile, ConvOperands operands);
};

Transforms line_transforms();
Transforms square_transforms();

}  // namespace tenon::nn::winograd
