#pragma once

#include <cstdint>
#include <limits>
#include <span>

#include "activation/step.hpp"

namespace tenon::nn {

/// One run of a convolution on dense tensors with their channels last. The bias and the residual,
/// which may be null, are added to the sums. Those are then clipped, and then activated.
struct ConvOperands {
  const float* x = nullptr;
  const float* bias = nullptr;
  const float* residual = nullptr;
  float* output = nullptr;
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();
  std::span<const Step> activation = {};
};

/// Adjacent output pixels, numbered through all rows and images.
struct PixelRun {
  [[nodiscard]] int64_t count() const { return end - begin; }

  int64_t begin;
  int64_t end;
};

}  // namespace tenon::nn
