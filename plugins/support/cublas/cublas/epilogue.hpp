#pragma once

#include <cstdint>
#include <limits>
#include <string>

#include "cublas/method.hpp"

namespace tenon::cuda {

/// A strict GELU gives NaN at minus infinity.
enum class Activation : uint8_t { none, relu, gelu, gelu_tanh, strict_gelu, strict_gelu_tanh };

/// What follows a product: clip(activation(product + bias) + residual, low, high).
struct Epilogue {
  static constexpr double kUnbounded = std::numeric_limits<double>::infinity();

  bool bias = false;
  Activation activation = Activation::none;
  bool residual = false;
  double low = -kUnbounded;
  double high = kUnbounded;

  bool operator==(const Epilogue&) const = default;

  [[nodiscard]] bool clips() const { return low != -kUnbounded || high != kUnbounded; }
  [[nodiscard]] bool clips_as_relu() const { return low == 0 && high == kUnbounded; }
};

void append_text(std::string& text, const Epilogue& epilogue);

/// A dense output, seen as (any, channels, inner). A bias has one element per channel.
struct OutputLayout {
  sdk::DType dtype;
  int64_t count;
  int64_t channels;
  int64_t inner = 1;
};

/// `method`, and then a pass over its output that applies `epilogue`, unless that does nothing.
Method followed_by(Method method, const Epilogue& epilogue, const OutputLayout& layout);

}  // namespace tenon::cuda
