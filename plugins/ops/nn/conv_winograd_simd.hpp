#pragma once

#include <cstdint>

#include "conv_operands.hpp"

/// The three transforms of Winograd's F(4x4, 3x3). A 6x6 patch of the input and a 3x3 filter each
/// become 36 points, whose products give a 4x4 tile of the output.
namespace tenon::nn::winograd {

inline constexpr int64_t kTile = 4;
inline constexpr int64_t kTaps = 3;
inline constexpr int64_t kPatch = kTile + kTaps - 1;
inline constexpr int64_t kPoints = kPatch * kPatch;

/// Transformed values: a row of adjacent floats for each point, `stride` apart.
struct Points {
  float* data;
  int64_t stride;
};

/// Transforms a patch, given where each of its pixels has its channels.
void transform_patch(const float* const* pixels, int64_t channels, Points points);

/// Transforms `count` filters, a multiple of the vector width. Each tap is a row, `tap_stride` from
/// the last.
void transform_filters(const float* taps, int64_t tap_stride, int64_t count, Points points);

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
