/// The arithmetic that any reverse pass needs, whatever it differentiates. Apart from the
/// initialisers, nothing else in the library calls an operator by name.
#pragma once

#include <tenon/core/tensor.hpp>

namespace tenon::train {

[[nodiscard]] Tensor zeros_like(const Tensor& like);
[[nodiscard]] Tensor ones_like(const Tensor& like);
[[nodiscard]] Tensor sum_of(const Tensor& first, const Tensor& second);
[[nodiscard]] Tensor converted(const Tensor& tensor, DType dtype);

/// A gradient, summed over the axes along which `like` was broadcast.
[[nodiscard]] Tensor summed_like(const Tensor& gradient, const Tensor& like);

/// A gradient in the dtype of `like`, and on its device.
[[nodiscard]] Tensor placed_like(const Tensor& gradient, const Tensor& like);

/// The gradient that starts at a result: `head`, which must have its shape, or else ones.
[[nodiscard]] Tensor head_for(const Tensor& result, const Tensor& head);

}  // namespace tenon::train
