#pragma once

#include <cstdint>
#include <span>

#include "conv/conv_operands.hpp"

namespace tenon::nn {

/// The most pixels whose sums stay in registers together. Most networks' rows are multiples of it.
inline constexpr int64_t kDepthwiseTilePixels = 7;

/// A row of the input, and the weights of the taps along it.
struct DepthwiseLine {
  const float* x;
  const float* weights;
};

/// Evenly spaced output pixels, the same in each of some adjacent rows. Those share most of their
/// lines, which then come from the first-level cache. Places and steps count floats.
struct DepthwiseRun {
  /// For each row, the lines that its windows cover.
  std::span<const std::span<const DepthwiseLine>> rows;
  int64_t row_length;
  int64_t line_length;
  int64_t channels;
  int64_t filters;
  int64_t group_channels;

  /// For each filter, and a vector beyond, the first channel of its group. Null if each filter
  /// reads just the channel at its own place, and they fill a vector.
  const int32_t* first_channels;

  /// Along a line: the taps, how far apart they lie in `x`, and where they have their weights.
  int64_t taps;
  int64_t tap_step;
  int64_t first_weight = 0;
  int64_t weight_step;

  /// The first pixel's first tap in a line, and the step to the next pixel's. Taps that fall
  /// outside the line are skipped.
  int64_t origin = 0;
  int64_t origin_step = 0;

  int64_t pixels = 0;
  int64_t place;
  int64_t place_step = 0;
};

/// Leaves out the activation.
void convolve_depthwise(const ConvOperands& operands, const DepthwiseRun& run);

}  // namespace tenon::nn
