#pragma once

#include <array>

/// `separable_conv` is up to three calls of `conv`, whose wide results need never be whole.
namespace tenon::nn::separable {

enum Input : int {
  kX,
  kDepthwise,
  kPointwise,
  kExpansion,
  kDepthwiseBias,
  kPointwiseBias,
  kExpansionBias,
  kResidual,
};

/// Where one of the convolutions finds its inputs and its bounds.
struct Stage {
  Input weight;
  Input bias;
  const char* low;
  const char* high;
};

inline constexpr Stage kExpand{kExpansion, kExpansionBias, "expansion_low", "expansion_high"};
inline constexpr Stage kFilter{kDepthwise, kDepthwiseBias, "depthwise_low", "depthwise_high"};
inline constexpr Stage kProject{kPointwise, kPointwiseBias, "low", "high"};
inline constexpr std::array kStages = {kExpand, kFilter, kProject};

}  // namespace tenon::nn::separable
