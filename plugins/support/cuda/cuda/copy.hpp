#pragma once

#include <tenon/sdk/tensor_view.hpp>

#include "cuda/gpu.hpp"

namespace tenon::cuda {

/// Copies a tensor to another of its dtype, whose shape it broadcasts to. Both may have any
/// strides.
void copy_tensor(const Gpu& gpu, const sdk::TensorView& from, const sdk::TensorView& to);

/// Fills a dense tensor.
void fill_with_zeros(const Gpu& gpu, const sdk::TensorView& tensor);

}  // namespace tenon::cuda
