#include "opctl/check/guarded_tensor.hpp"

#include <algorithm>
#include <cstring>
#include <span>

#include "opctl/check/guarded_allocator.hpp"

namespace tenon::opctl::check {
namespace {

std::vector<int64_t> strides_for(const Shape& shape, Layout layout) {
  const int64_t rank = shape.rank();
  std::vector<int64_t> strides(rank);
  int64_t stride = layout == Layout::spaced ? 2 : 1;
  for (int64_t step = 0; step < rank; ++step) {
    const int64_t axis = layout == Layout::transposed ? step : rank - 1 - step;
    strides[axis] = layout == Layout::reversed ? -stride : stride;
    stride *= shape[axis] + (layout == Layout::padded ? 1 : 0);
  }

  if (layout == Layout::repeated && rank > 0) {
    strides.front() = 0;
  }
  return strides;
}

/// Copies the elements of a dense array to where these strides put them.
void scatter(const Array& array, std::span<const int64_t> strides, std::byte* origin) {
  const int64_t size = element_bytes(array.dtype);
  const std::span<const int64_t> shape(array.shape.begin(), array.shape.end());
  std::vector<int64_t> place(shape.size());

  for (size_t read = 0; read < array.bytes.size(); read += size) {
    std::memcpy(origin, &array.bytes[read], size);
    for (size_t axis = shape.size(); axis-- > 0;) {
      if (++place[axis] < shape[axis]) {
        origin += strides[axis] * size;
        break;
      }
      origin -= (shape[axis] - 1) * strides[axis] * size;
      place[axis] = 0;
    }
  }
}

}  // namespace

GuardedTensor::GuardedTensor(const Device& device, const Array& array, Layout layout,
                             std::byte poison) {
  // Counted in elements.
  std::vector<int64_t> strides;
  int64_t offset = layout == Layout::shifted ? 1 : 0;
  int64_t extent = offset + array.count();
  if (array.count() > 0 && layout != Layout::dense && layout != Layout::shifted) {
    strides = strides_for(array.shape, layout);
    extent = 1;
    for (int64_t axis = 0; axis < array.shape.rank(); ++axis) {
      const int64_t reach = (array.shape[axis] - 1) * strides[axis];
      offset -= std::min<int64_t>(reach, 0);
      extent += std::abs(reach);
    }
  }

  const int64_t size = element_bytes(array.dtype);
  guard_bytes_ = guard_bytes_for(extent * size);
  original_.assign((extent * size) + (2 * guard_bytes_), poison);
  const size_t origin = guard_bytes_ + (offset * size);
  if (strides.empty()) {
    std::ranges::copy(array.bytes, &original_[origin]);
  } else {
    scatter(array, strides, &original_[origin]);
  }

  buffer_ = Tensor::copy_of(device, DType::uint8, std::ssize(original_), original_.data());
  tensor_ = Tensor::over(device, array.dtype, array.shape,
                         static_cast<std::byte*>(buffer_.mutable_data()) + origin, strides,
                         [buffer = buffer_] {});
}

GuardedTensor::Change GuardedTensor::change() const {
  const Tensor host = buffer_.to(buffer_.device().runtime());
  const auto differs = [&](size_t start, size_t bytes) {
    const auto* now = static_cast<const std::byte*>(host.data());
    return std::memcmp(now + start, &original_[start], bytes) != 0;
  };

  if (!differs(0, original_.size())) {
    return Change::nothing;
  }
  return differs(0, guard_bytes_) || differs(original_.size() - guard_bytes_, guard_bytes_)
             ? Change::guards
             : Change::elements;
}

}  // namespace tenon::opctl::check
