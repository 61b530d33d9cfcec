#pragma once

#include <cstdint>

#include "base/stream.hpp"
#include "tensor/tensor_state.hpp"

namespace tenon::detail {

/// Gives a dense tensor without memory the elements that lie at `offset` in a stream: in the
/// stream's mapping if it has one that suits, and otherwise as a copy.
void load_elements(Stream& stream, uint64_t offset, TensorState& tensor);

}  // namespace tenon::detail
