#pragma once

#include <cstdint>

namespace tenon::nn::winograd {

/// The filters of one panel: for each tap and channel, a row of `width` weights.
struct Panel {
  [[nodiscard]] const float* row(int64_t tap, int64_t channel) const {
    return weights + (((tap * channels) + channel) * width);
  }

  const float* weights;
  int64_t taps;
  int64_t channels;
  int64_t width;
};

}  // namespace tenon::nn::winograd
