#include "opctl/check/arrays.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "generate/schema_text.hpp"

namespace tenon::opctl::check {
namespace {

/// Fills `bytes` up to `end` with copies of its first `period` bytes.
void repeat_bytes(std::vector<std::byte>& bytes, int64_t period, int64_t end) {
  for (int64_t filled = period; filled < end; filled *= 2) {
    std::memcpy(bytes.data() + filled, bytes.data(), std::min(filled, end - filled));
  }
}

}  // namespace

Array Array::of(const Operand& operand) {
  Array array{.dtype = operand.dtype, .shape = operand.shape};
  const int64_t size = element_bytes(array.dtype);
  const int64_t count = array.count();
  if (!operand || count == 0) {
    return array;
  }

  const bool repeats_rows = operand.layout == Layout::repeated && operand.rank() > 0;
  const int64_t distinct = repeats_rows ? count / operand.shape.front() : count;
  const int64_t listed = std::min(distinct, std::ssize(operand.elements));
  array.bytes.resize(count * size);
  for (int64_t index = 0; index < listed; ++index) {
    array.set(index, operand.elements[index]);
  }
  repeat_bytes(array.bytes, listed * size, distinct * size);
  repeat_bytes(array.bytes, distinct * size, count * size);
  return array;
}

Array Array::of(const Tensor& tensor) {
  const Tensor host = tensor.to(tensor.device().runtime()).dense();
  const auto* first = static_cast<const std::byte*>(host.data());
  return {
      host.dtype(), host.shape(), {first, first + (host.count() * element_bytes(host.dtype()))}};
}

Tensor Array::tensor(const Device& device) const {
  return *this ? Tensor::copy_of(device, dtype, shape, bytes.data()) : Tensor();
}

void Array::set(int64_t index, Number number) {
  encode(dtype, number, bytes.data() + (index * element_bytes(dtype)));
}

std::string Array::type_text() const {
  return fmt::format("{} {}", name_of(dtype), to_string(shape));
}

std::string Array::place_text(int64_t index) const {
  std::vector<std::string> coordinates(shape.rank());
  for (int64_t axis = shape.rank() - 1; axis >= 0; --axis) {
    coordinates[axis] = std::to_string(index % shape[axis]);
    index /= shape[axis];
  }
  return coordinates.empty() ? "" : "[" + joined(coordinates) + "]";
}

}  // namespace tenon::opctl::check
