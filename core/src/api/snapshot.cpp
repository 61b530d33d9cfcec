#include <tenon/core/snapshot.hpp>

#include "tensor/sharing.hpp"

namespace tenon {

bool is_shared(const Tensor& tensor) { return detail::is_shared_now(detail::state_of(tensor)); }

Snapshot::Snapshot(const Tensor& tensor)
    : kept_(tensor.is_symbolic() ? nullptr : detail::keep_memory(detail::state_of(tensor))) {}

Tensor Snapshot::restored(const Tensor& tensor) const {
  return kept_ == nullptr ? tensor : detail::kept_elements(*kept_, detail::state_of(tensor));
}

bool Snapshot::matches(const Tensor& tensor) const {
  return detail::have_same_bytes(detail::state_of(restored(tensor)), detail::state_of(tensor));
}

}  // namespace tenon
