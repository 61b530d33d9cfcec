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

/// Where one of the convolutions finds its inputs, its bounds and, in `activated_separable_conv`,
/// its activation.
struct Stage {
  Input weight;
  Input bias;
  const char* low;
  const char* high;
  const char* activation;
};

inline constexpr Stage kExpand{kExpansion, kExpansionBias, "expansion_low", "expansion_high",
                               "expansion_activation"};
inline constexpr Stage kFilter{kDepthwise, kDepthwiseBias, "depthwise_low", "depthwise_high",
                               "depthwise_activation"};
inline constexpr Stage kProject{kPointwise, kPointwiseBias, "low", "high", "activation"};
inline constexpr std::array kStages = {kExpand, kFilter, kProject};

}  // namespace tenon::nn::separable
