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

/// Transforms a patch, given where each of its pixels has its channels.
void transform_patch(const float* const* pixels, int64_t channels, Points points);

/// Transforms `count` filters, a multiple of the vector width. Each tap is a row, `tap_stride` from
/// the last.
void transform_filters(const float* taps, int64_t tap_stride, int64_t count, Points points);

/// The filters of one panel of `filter_panels`: for each tap and channel, a row of `width` weights.
struct Panel {
  const float* weights;
  int64_t channels;
  int64_t width;
};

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
