#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <tenon/tenon.hpp>
#include <vector>

#include "opctl/check/case.hpp"

namespace tenon::opctl::check {

/// Dense elements in the checker's own memory, out of any kernel's reach. The default is absent.
struct Array {
  DType dtype = DType::unknown;
  Shape shape = {};
  std::vector<std::byte> bytes = {};

  [[nodiscard]] static Array of(const Operand& operand);
  [[nodiscard]] static Array of(const Tensor& tensor);

  /// A copy on a device.
  [[nodiscard]] Tensor tensor(const Device& device) const;

  explicit operator bool() const { return dtype != DType::unknown; }

  [[nodiscard]] int64_t count() const { return *this ? shape.count() : 0; }

  /// Elements are counted in row-major order.
  [[nodiscard]] const std::byte* element(int64_t index) const {
    return bytes.data() + (index * element_bytes(dtype));
  }

  [[nodiscard]] Number at(int64_t index) const { return decode(dtype, element(index)); }
  void set(int64_t index, Number number);

  /// Such as "float32 (2, 3)".
  [[nodiscard]] std::string type_text() const;

  /// An element's coordinates, such as "[1, 0]". A scalar's are empty.
  [[nodiscard]] std::string place_text(int64_t index) const;
};

using Arrays = std::vector<Array>;

}  // namespace tenon::opctl::check
