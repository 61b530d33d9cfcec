#pragma once

#include <cstdint>
#include <vector>

#include "support/modes.hpp"

/// Sliding windows by their definition, as the reference for convolutions and pools.
namespace tenon::test {

using Sizes = std::vector<int64_t>;

/// A tap of the window at an output pixel, and the input pixel under it. All count row by row.
struct Link {
  int64_t output;
  int64_t tap;
  int64_t input;
};

/// Windows over one plane. Empty lists stand for steps of 1 and no padding.
struct Sliding {
  Sizes input;
  Sizes kernel;
  Sizes strides = {};
  Sizes pads = {};
  Sizes dilations = {};

  [[nodiscard]] Sizes output() const;

  /// Those that lie inside the input, in the order of output pixels and then of taps.
  [[nodiscard]] std::vector<Link> links() const;

  /// `strides`, `pads` and `dilations`, and more.
  [[nodiscard]] Attributes attributes(Attributes more = {}) const;
};

/// A convolution of seeded noise with its channels first, and its gradients for a seeded upstream.
struct ConvReference {
  ConvReference(const Sliding& sliding, int64_t batch, int64_t channels, int64_t filters,
                int64_t groups, DType dtype);

  Attributes attributes;
  Tensor x;
  Tensor weight;
  Tensor upstream;
  Tensor y;
  Tensor x_gradient;
  Tensor weight_gradient;
};

/// The shape (first, second, rest...).
Shape batch_shape(int64_t first, int64_t second, Sizes rest);

/// A view of a batch with its channel axis moved to the end.
Tensor channels_last(const Tensor& batch);

Attributes with(Attributes attributes, const Attributes& more);

/// Calls an operator of the first input's runtime, for its first output.
Tensor apply_op(const char* op, const Tensors& inputs, const Attributes& attributes = {});

}  // namespace tenon::test
