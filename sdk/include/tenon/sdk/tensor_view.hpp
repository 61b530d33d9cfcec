#pragma once

#include <tenon/abi.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <tenon/sdk/axis_vector.hpp>
#include <tenon/sdk/dtype.hpp>

namespace tenon::sdk {

/// The product of sizes that belong to a real tensor, and so cannot overflow.
inline int64_t product(std::span<const int64_t> sizes) {
  uint64_t result = 1;
  for (const int64_t size : sizes) {
    result *= static_cast<uint64_t>(size);
  }
  return static_cast<int64_t>(result);
}

/// The strides of a row-major tensor with no gaps.
inline Extents dense_strides(std::span<const int64_t> shape) {
  Extents strides(shape);
  uint64_t stride = 1;
  for (int64_t axis = strides.size() - 1; axis >= 0; --axis) {
    strides[axis] = static_cast<int64_t>(stride);
    stride *= static_cast<uint64_t>(shape[axis]);
  }
  return strides;
}

/// Whether strides are row-major with no gaps. Those of axes of size 1 do not matter.
inline bool is_dense(std::span<const int64_t> shape, std::span<const int64_t> strides) {
  uint64_t expected = 1;
  bool dense = true;
  for (size_t axis = shape.size(); axis-- > 0;) {
    dense = dense && (shape[axis] == 1 || static_cast<uint64_t>(strides[axis]) == expected);
    expected *= static_cast<uint64_t>(shape[axis]);
  }
  return dense || expected == 0;
}

/// A tensor of known sizes. It owns nothing: its shape, strides and data must outlive it.
class TensorView {
 public:
  TensorView(DType dtype, std::span<const int64_t> shape, std::span<const int64_t> strides,
             void* data)
      : dtype_(dtype), shape_(shape), strides_(strides), data_(data) {}

  explicit TensorView(const TenonTensor& tensor)
      : TensorView(static_cast<DType>(tensor.dtype),
                   {tensor.shape, static_cast<size_t>(tensor.rank)},
                   {tensor.strides, static_cast<size_t>(tensor.rank)}, tensor.data) {}

  [[nodiscard]] DType dtype() const { return dtype_; }
  [[nodiscard]] int64_t rank() const { return static_cast<int64_t>(shape_.size()); }
  [[nodiscard]] std::span<const int64_t> shape() const { return shape_; }

  /// In elements.
  [[nodiscard]] std::span<const int64_t> strides() const { return strides_; }

  /// The size and stride of an axis that may count from the end.
  [[nodiscard]] int64_t size(int64_t axis) const { return shape_[normalize_axis(axis, rank())]; }
  [[nodiscard]] int64_t stride(int64_t axis) const {
    return strides_[normalize_axis(axis, rank())];
  }

  /// The number of elements: in all, or in the axes from `first` up to `last`.
  [[nodiscard]] int64_t count() const { return product(shape_); }
  [[nodiscard]] int64_t count(int64_t first, int64_t last) const {
    return product(shape_.subspan(first, last - first));
  }

  /// The bytes of all elements together.
  [[nodiscard]] int64_t bytes() const { return count() * element_bytes(dtype_); }

  [[nodiscard]] bool is_dense() const { return sdk::is_dense(shape_, strides_); }

  /// The element at index 0, in the memory of the tensor's device.
  template <typename T = std::byte>
  [[nodiscard]] T* data() const {
    return static_cast<T*>(data_);
  }

  /// The elements of a dense tensor.
  template <typename T>
  [[nodiscard]] std::span<T> elements() const {
    return {data<T>(), static_cast<size_t>(count())};
  }

  /// One element of a dense tensor in host memory, converted to `Number`.
  template <typename Number>
  [[nodiscard]] Number item(int64_t index = 0) const {
    Number number{};
    visit_dtype(dtype_, [&]<typename T>() {
      number = static_cast<Number>(static_cast<Widened<T>>(data<T>()[index]));
    });
    return number;
  }

  /// The strides with which this tensor reads as one of a shape that it broadcasts to.
  [[nodiscard]] Extents broadcast_strides(std::span<const int64_t> target) const {
    Extents result;
    result.resize(static_cast<int64_t>(target.size()) - rank(), 0);
    for (int64_t axis = 0; axis < rank(); ++axis) {
      result.push_back(shape_[axis] == 1 ? 0 : strides_[axis]);
    }
    return result;
  }

 private:
  DType dtype_;
  std::span<const int64_t> shape_;
  std::span<const int64_t> strides_;
  void* data_;
};

}  // namespace tenon::sdk
