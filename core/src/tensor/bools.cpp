#include "tensor/bools.hpp"

#include <span>

namespace tenon::detail {

bool has_odd_bools(const void* bools, int64_t count) {
  uint8_t bits = 0;
  for (const uint8_t byte : std::span(static_cast<const uint8_t*>(bools), count)) {
    bits |= byte;
  }
  return bits > 1;
}

bool may_have_odd_bools(TensorState& tensor) {
  if (!has_foreign_bools(tensor) || is_empty(tensor)) {
    return false;
  }
  if (!tensor.device->is_host() || has_gaps(tensor)) {
    return true;
  }

  const Reach reach = reach_of(sizes_of(tensor), strides_of(tensor));
  return has_odd_bools(static_cast<const uint8_t*>(tensor.data) + reach.begin,
                       reach.end - reach.begin);
}

void settle_bools(TensorState& tensor) {
  if (!tensor.device->is_host()) {
    tensor.root().has_foreign_bytes.store(true, std::memory_order_relaxed);
    return;
  }
  for (uint8_t& byte : std::span(static_cast<uint8_t*>(tensor.data), bytes_of(tensor))) {
    byte = byte != 0 ? 1 : 0;
  }
}

}  // namespace tenon::detail
