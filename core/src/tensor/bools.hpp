/// A kernel is promised that a bool is 0 or 1. In memory that others write, any other byte is true.
#pragma once

#include "tensor/tensor_state.hpp"

namespace tenon::detail {

/// Whether others may have written the bytes of a tensor of bools.
inline bool has_foreign_bools(TensorState& tensor) {
  return tensor.dtype == TENON_BOOL &&
         tensor.root().has_foreign_bytes.load(std::memory_order_relaxed);
}

/// Whether any of them is above 1. It says so without looking if they are on a device, or have
/// gaps.
bool may_have_odd_bools(TensorState& tensor);

/// The same of bytes in host memory.
bool has_odd_bools(const void* bools, int64_t count);

/// For a dense tensor that has just been written: mends its bools, or on a device marks them.
void settle_bools(TensorState& tensor);

}  // namespace tenon::detail
