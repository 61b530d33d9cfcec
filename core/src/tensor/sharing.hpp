/// Memory that the host or another library can write, and what is kept of it.
#pragma once

#include <memory>

#include "tensor/tensor_state.hpp"

namespace tenon::detail {

/// The elements of a tensor at one time.
struct KeptMemory {
  /// Absent while nobody else could have changed them.
  Tensor copy;

  /// Where the memory that it copies begins, or null if it holds only one view's elements.
  const std::byte* source = nullptr;
};

/// Notes that others may write a tensor's memory, from now on.
void share_for_good(TensorState& tensor);

/// The same for a while. It first copies what anyone keeps of the memory.
void begin_loan(TensorState& tensor);
void end_loan(TensorState& tensor);

[[nodiscard]] bool is_shared_now(TensorState& tensor);

/// Null for a constant, which nobody writes.
[[nodiscard]] std::shared_ptr<KeptMemory> keep_memory(TensorState& tensor);

/// The elements that `kept` holds of a tensor, which is itself unless they were copied.
[[nodiscard]] Tensor kept_elements(const KeptMemory& kept, TensorState& tensor);

/// Whether two tensors of one type and device hold the same bytes.
[[nodiscard]] bool have_same_bytes(TensorState& first, TensorState& second);

}  // namespace tenon::detail
