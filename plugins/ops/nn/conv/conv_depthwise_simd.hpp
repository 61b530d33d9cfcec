#pragma once

#include <cstdint>
#include <span>

#include "conv_operands.hpp"

namespace tenon::nn {

/// Where one tap finds its channels: in `x`, for the first pixel of a run, and in the weight.
struct DepthwiseTap {
  const float* x;
  const float* weight;
};

/// Adjacent output pixels, whose windows have the same taps inside the input.
struct DepthwiseRun {
  std::span<const DepthwiseTap> taps;
  int64_t channels;
  int64_t pixels;
  int64_t window_step;  ///< From one window to the next, in floats.
  int64_t place;        ///< Of the first element in the output.
};

void convolve_depthwise(const ConvOperands& operands, const DepthwiseRun& run);

}  // namespace tenon::nn
