#pragma once

#include <tenon/sdk/tensor_view.hpp>
#include <tenon/sdk/threads.hpp>

namespace tenon::cpu {

/// Copies a tensor of any strides to a dense one of its dtype and shape.
void make_dense(const sdk::TensorView& from, const sdk::TensorView& to, sdk::Threads threads);

}  // namespace tenon::cpu
