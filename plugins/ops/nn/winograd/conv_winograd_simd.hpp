#pragma once

#include <cstdint>

#include "conv/conv_operands.hpp"

/// The three transforms of Winograd's F(4x4, 3x3). A 6x6 patch of the input and a 3x3 filter each
/// become 36 points, whose products give a 4x4 tile of the output.
namespace tenon::nn::winograd {

inline constexpr int64_t kTile = 4;
inline constexpr int64_t kTaps = 3;
inline constexpr int64_t kKernel = kTaps * kTaps;
inline constexpr int64_t kPatch = kTile + kTaps - 1;
inline constexpr int64_t kPoints = kPatch * kPatch;

/// Transformed values: a row of adjacent floats for each point, `stride` apart.
struct Points {
  [[nodiscard]] float* row(int64_t point) const { return data + (point * stride); }

  /// The same rows, from a column on.
  [[nodiscard]] Points from(int64_t column) const { return {data + column, stride}; }

  float* data;
  int64_t stride;
};

/// The channels that are multiplied together. Their transformed filters, for one row of points,
/// stay in the first-level cache.
inline constexpr int64_t kChannelBlock = 32;

/// The most vectors of filters in a panel.
inline constexpr int64_t kPanelVectors = 2;

/// Transforms a patch, given where each of its pixels has its channels. Each block of channels has
/// kPoints rows of its own.
void transform_patch(const float* const* pixels, int64_t channels, Points points);

/// The filters of one panel: for each tap and channel, a row of `width` weights.
struct Panel {
  const float* weights;
  int64_t channels;
  int64_t width;
};

/// At each point, multiplies the transformed patches of some tiles, each kChannelBlock after the
/// last, by a panel's first so many filters. It transforms those as it goes, which is cheaper than
/// reading four times as many weights. Each tile's products are `panel.width` after the last's.
void multiply_points(Points patches, int64_t tiles, const Panel& panel, int64_t filters,
                     Points products);

/// Writes a row of `width` for each tap, with the sums of its magnitudes over the channels, and one
/// more with the numbers of zeros.
void total_taps(const Panel& panel, float* totals);

/// Widens the bounds of ChannelWeights to hold for a panel's filters, each times its scale. Those
/// whose scale is 0 do not count.
void bound_channels(const Panel& panel, const float* scales, float* most, float* least);

/// For each channel, the most and the least weight that any filter gives it, where a filter's
/// average channel has 1.
struct ChannelWeights {
  const float* most;
  const float* least;
  int64_t channels;
};

/// The sum of some elements' magnitudes under each of those weights, and the greatest term of the
/// second sum.
struct Mass {
  float most;
  float least;
  float peak;
};

/// Gives the mass of each of some adjacent pixels.
void weigh_pixels(const float* x, int64_t pixels, const ChannelWeights& weights, Mass* masses);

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

/// Transforms the products of a tile back, and stores them with the convolution's epilogue.
void finish_tile(Points products, const OutputTile& tile, const ConvOperands& operands);

}  // namespace tenon::nn::winograd
