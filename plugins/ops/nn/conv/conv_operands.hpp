#pragma once

namespace tenon::nn {

/// One run of `conv` on dense tensors with their channels last. `bias` and `residual` may be null.
struct ConvOperands {
  const float* x;
  const float* bias;
  const float* residual;
  float* output;
  float low;
  float high;
};

}  // namespace tenon::nn
