#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <iosfwd>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <tenon/core/device.hpp>
#include <tenon/core/dtype.hpp>
#include <tenon/core/error.hpp>
#include <tenon/core/shape.hpp>
#include <utility>
#include <vector>

struct DLManagedTensorVersioned;

namespace tenon {

namespace detail {

struct TensorState;

void retain(TensorState* state) noexcept;
void release(TensorState* state) noexcept;

}  // namespace detail

/// A shared handle to strided elements on a device. It keeps its runtime alive.
///
/// A tensor from a GraphBuilder is symbolic: it has a type but no elements, and operators called on
/// it are added to that graph. The default tensor is absent, and stands for an omitted input.
class Tensor {
 public:
  Tensor() = default;

  Tensor(const Tensor& other) noexcept : state_(other.state_) {
    if (state_ != nullptr) {
      detail::retain(state_);
    }
  }

  Tensor(Tensor&& other) noexcept : state_(std::exchange(other.state_, nullptr)) {}

  Tensor& operator=(Tensor other) noexcept {
    std::swap(state_, other.state_);
    return *this;
  }

  ~Tensor() {
    if (state_ != nullptr) {
      detail::release(state_);
    }
  }

  /// A dense tensor whose elements are not initialised.
  [[nodiscard]] static Tensor empty(const Device& device, DType dtype, const Shape& shape);

  /// A copy of dense elements in host memory.
  [[nodiscard]] static Tensor copy_of(const Device& device, DType dtype, const Shape& shape,
                                      const void* elements);

  /// A tensor over memory that the caller owns, dense unless `strides` are given. `release`, if
  /// any, is called when the last use has ended.
  [[nodiscard]] static Tensor over(const Device& device, DType dtype, const Shape& shape,
                                   void* data, std::span<const int64_t> strides = {},
                                   std::function<void()> release = {});

  /// Takes over a DLPack tensor, without a copy. If this throws, the caller still owns it. It
  /// belongs to `device` if it lies there, and otherwise to that runtime's device where it does.
  [[nodiscard]] static Tensor from_dlpack(const Device& device, DLManagedTensorVersioned* managed);

  /// Shares the elements through DLPack. The caller must call the result's deleter.
  [[nodiscard]] DLManagedTensorVersioned* to_dlpack() const;

  explicit operator bool() const { return state_ != nullptr; }

  [[nodiscard]] bool is_symbolic() const;
  [[nodiscard]] DType dtype() const;
  [[nodiscard]] Device device() const;

  /// Throws for a symbolic tensor whose shape is not known.
  [[nodiscard]] Shape shape() const;
  [[nodiscard]] PartialShape partial_shape() const;

  [[nodiscard]] int64_t rank() const;
  [[nodiscard]] int64_t count() const;

  /// In elements.
  [[nodiscard]] std::span<const int64_t> strides() const;
  [[nodiscard]] bool is_dense() const;

  /// The element at index 0, in the device's memory.
  [[nodiscard]] const void* data() const;

  /// The same, for writing. Throws for a constant of a graph and for read-only memory.
  [[nodiscard]] void* mutable_data() const;

  /// This tensor if it is on `device` or dense already, and otherwise a copy that is.
  [[nodiscard]] Tensor to(const Device& device) const;
  [[nodiscard]] Tensor dense() const;

  /// A dense copy that shares nothing.
  [[nodiscard]] Tensor clone() const;

  /// Overwrites the elements with those of a tensor of the same dtype and shape, on any device.
  void assign(const Tensor& source) const;

  /// The elements in row-major order, from any device. `T` must be the type of the dtype.
  template <Element T>
  [[nodiscard]] std::vector<T> to_vector() const {
    const Tensor host = readable_as(dtype_of<T>());
    const auto* first = static_cast<const T*>(host.data());
    return std::vector<T>(first, first + host.count());
  }

  /// The only element.
  template <Element T>
  [[nodiscard]] T item() const {
    require_one_element();
    return *static_cast<const T*>(readable_as(dtype_of<T>()).data());
  }

  /// The elements in row-major order, converted from any dtype.
  [[nodiscard]] std::vector<double> to_doubles() const;

  /// Another tensor over the same elements, with no attachment.
  [[nodiscard]] Tensor alias() const;

  /// Rises whenever the memory is handed out for writing, through this tensor or a view of it.
  [[nodiscard]] uint64_t version() const;

  /// An object that a library keeps with a tensor, such as how its gradient is found. Setting it is
  /// not safe while another thread uses the tensor.
  [[nodiscard]] std::shared_ptr<void> attachment() const;
  void set_attachment(std::shared_ptr<void> object) const;

  /// Whether both are handles to the very same tensor.
  [[nodiscard]] bool is(const Tensor& other) const { return state_ == other.state_; }

 private:
  friend struct detail::Access;

  [[nodiscard]] Tensor readable_as(DType dtype) const;
  void require_one_element() const;

  detail::TensorState* state_ = nullptr;
};

/// The elements as NumPy's `str` writes them.
std::string to_string(const Tensor& tensor);
std::ostream& operator<<(std::ostream& stream, const Tensor& tensor);

/// Tensors with distinct names, in the order in which they were added.
class NamedTensors {
 public:
  using Entry = std::pair<std::string, Tensor>;

  /// A member of a file that no tensor can hold, such as a list of strings.
  struct LeftOut {
    std::string name;
    Error error;
  };

  NamedTensors() = default;
  NamedTensors(std::initializer_list<Entry> entries);

  /// Rejects a name that is there already.
  void add(std::string name, Tensor tensor);

  /// Null if there is none of that name. Throws the error of a member that was left out.
  [[nodiscard]] const Tensor* find(std::string_view name) const;

  /// Throws if there is none of that name, or at that place.
  const Tensor& operator[](std::string_view name) const;
  const Tensor& operator[](size_t index) const;

  [[nodiscard]] size_t size() const { return entries_.size(); }
  [[nodiscard]] bool empty() const { return entries_.empty(); }
  [[nodiscard]] auto begin() const { return entries_.begin(); }
  [[nodiscard]] auto end() const { return entries_.end(); }

  /// What else the file holds that these were read from.
  [[nodiscard]] const std::vector<LeftOut>& left_out() const { return left_out_; }

 private:
  friend struct detail::Access;

  std::vector<Entry> entries_;
  std::vector<LeftOut> left_out_;
};

}  // namespace tenon
