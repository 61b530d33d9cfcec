/// The device's addresses are the host's with one high bit set. Offsets work on them as usual, but
/// reading through one is a segmentation fault, as it is with a GPU's.
#pragma once

#include <cstdint>
#include <tenon/plugin.hpp>

namespace toy {

/// Turns a host address into a device address, and back.
inline void* translated(const void* address) {
  constexpr uintptr_t kDeviceBit = uintptr_t{1} << 55;
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(address) ^ kDeviceBit);
}

/// A tensor on the device as a job sees it. A job outlives its call, so it keeps its own copy of
/// the shape and strides.
class Operand {
 public:
  explicit Operand(const tenon::sdk::TensorView& tensor)
      : dtype_(tensor.dtype()),
        shape_(tensor.shape()),
        strides_(tensor.strides()),
        data_(translated(tensor.data())) {}

  [[nodiscard]] tenon::sdk::TensorView view() const { return {dtype_, shape_, strides_, data_}; }

 private:
  tenon::sdk::DType dtype_;
  tenon::sdk::Extents shape_;
  tenon::sdk::Extents strides_;
  void* data_;
};

}  // namespace toy
