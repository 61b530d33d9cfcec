#pragma once

#include <cstddef>
#include <tenon/tenon.hpp>
#include <vector>

#include "opctl/check/arrays.hpp"

namespace tenon::opctl::check {

/// A tensor on any device, in a buffer of its own whose every other byte is poison.
class GuardedTensor {
 public:
  /// An array without bytes gives a tensor of poison.
  GuardedTensor(const Device& device, const Array& array, Layout layout, std::byte poison);

  [[nodiscard]] const Tensor& tensor() const { return tensor_; }

  /// What has been written to the buffer since it was made.
  enum class Change : uint8_t { nothing, elements, guards };

  [[nodiscard]] Change change() const;

 private:
  std::vector<std::byte> original_;
  size_t guard_bytes_;
  Tensor buffer_;
  Tensor tensor_;
};

}  // namespace tenon::opctl::check
