#pragma once

#include <cstdint>
#include <limits>
#include <tenon/plugin.hpp>

#include "conv_kernel.hpp"

namespace tenon::nn {

inline constexpr int64_t kMostDepthwiseTaps = 128;

/// Whether it has several channels, one filter for each, and no more taps than that.
bool is_depthwise(const Convolution& conv);

/// An input of one filter per channel, in the order that `convolve_depthwise_rows` reads.
PackedWeight depthwise_taps(sdk::PrepareContext& ctx, int input);

/// Some rows of the output of a convolution with one filter per channel.
struct DepthwiseRows {
  const Window& window;
  int64_t channels;
  const float* weight;

  /// Its output and residual start at the row `begin`.
  ConvOperands operands;
  int64_t begin;
  int64_t end;

  /// `x` is a ring of so many rows of the input.
  int64_t ring_rows = std::numeric_limits<int64_t>::max();
};

void convolve_depthwise_rows(const DepthwiseRows& rows, sdk::Threads threads);

}  // namespace tenon::nn
