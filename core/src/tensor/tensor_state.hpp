#pragma once

#include <tenon/abi.h>

#include <array>
#include <atomic>
#include <cstddef>
#include <functional>
#include <memory>
#include <vector>

#include "base/access.hpp"
#include "base/extents.hpp"
#include "device/device_state.hpp"

namespace tenon::detail {

class DerivedForms;
class Trace;
struct KeptMemory;
struct Lineage;
class Weight;

/// What is behind a Tensor. Kernels read it directly, and a small one holds its elements too, so a
/// small eager result costs one block from a thread-local list.
struct TensorState : TenonTensor {
  static constexpr int kInlineRank = 5;
  static constexpr int kInlineBytes = 64;

  /// What few tensors need.
  struct Extras {
    std::vector<int64_t> dims;
    std::function<void()> release;
    bool read_only = false;
    std::shared_ptr<const std::byte> mapped_file;
    std::shared_ptr<void> attachment;
    std::shared_ptr<Trace> trace;
    int32_t trace_value = -1;

    /// Of a stand-in: the elements of its root, and how far into them it starts.
    std::shared_ptr<Weight> weight;
    int64_t weight_offset = 0;
  };

  explicit TensorState(DeviceState& owner);

  TensorState(const TensorState&) = delete;
  TensorState& operator=(const TensorState&) = delete;
  ~TensorState();

  static void* operator new(size_t bytes);
  static void operator delete(void* block) noexcept;

  /// Sets the rank and sizes, with dense strides.
  void set_shape(Sizes sizes) {
    rank = static_cast<int32_t>(sizes.size());
    shape = rank <= kInlineRank ? inline_dims.data() : spill_dims();
    strides = shape + rank;

    uint64_t stride = 1;
    for (int axis = rank - 1; axis >= 0; --axis) {
      shape[axis] = sizes[axis];
      strides[axis] = static_cast<int64_t>(stride);
      stride *= static_cast<uint64_t>(sizes[axis]);
    }
    flags |= TENON_TENSOR_DENSE;
  }

  void set_strides(Sizes steps);

  /// Gives a dense tensor memory of its own.
  void allocate() {
    const int64_t bytes = bytes_of(*this);
    if (bytes == 0 || (bytes <= kInlineBytes && device->allows_inline_data())) {
      data = bytes > 0 || device->is_host() ? inline_data.data() : nullptr;
      return;
    }
    data = device->allocate(bytes);
    owned_bytes = bytes;
  }

  /// Makes it a part of the memory of `source`, which is on its device, `byte_offset` from its
  /// data.
  void share(TensorState& source, int64_t byte_offset);

  /// The tensor that owns the memory.
  [[nodiscard]] TensorState& root() { return base == nullptr ? *this : *base; }

  [[nodiscard]] bool is_dense() const { return (flags & TENON_TENSOR_DENSE) != 0; }
  [[nodiscard]] bool is_constant() const { return (flags & TENON_TENSOR_CONSTANT) != 0; }
  [[nodiscard]] bool is_symbolic() const { return extras != nullptr && extras->trace != nullptr; }
  [[nodiscard]] bool is_read_only();

  /// Whether it is a constant whose elements have to be asked for: see `Weight`.
  [[nodiscard]] bool is_stand_in() const { return extras != nullptr && extras->weight != nullptr; }

  /// How many bytes into the memory of its root it starts.
  [[nodiscard]] int64_t offset_in_root();

  /// Rejects a tensor that is read-only, and otherwise counts a new version of its memory.
  void begin_write();

  /// Whether it has a type, and elements that nobody can read.
  [[nodiscard]] bool is_shell() const {
    return data == nullptr && !(is_concrete(*this) && is_empty(*this));
  }

  /// If its root lies in a mapped file, gives those pages back. They return when they are read.
  void drop_mapped_pages();

  Extras& ensure_extras();

  std::atomic<int32_t> references = 1;
  std::atomic<uint32_t> version = 0;
  DeviceState* device;
  TensorState* base = nullptr;
  int64_t owned_bytes = 0;
  std::unique_ptr<Extras> extras;

  /// Of a root: who else can write its memory, or ever could, and what is kept from them.
  std::atomic<int32_t> loans = 0;
  std::atomic<bool> is_shared_for_good = false;
  std::atomic<bool> has_foreign_bytes = false;
  std::weak_ptr<KeptMemory> kept;

  /// Null unless it was read or made while a graph was being built.
  std::shared_ptr<Lineage> lineage;

  /// Of a constant's root: its copies and packed forms.
  std::atomic<DerivedForms*> derived = nullptr;

  std::array<int64_t, size_t{2} * kInlineRank> inline_dims;
  alignas(16) std::array<std::byte, kInlineBytes> inline_data;

 private:
  int64_t* spill_dims();
};

/// The state of a tensor, which must not be absent.
TensorState& state_of(const Tensor& tensor);

/// The state of a tensor, which must have elements.
TensorState& real_state_of(const Tensor& tensor);

/// The state behind an operand, which must have come from a Tensor.
inline TensorState& state_of(const TenonTensor& operand) {
  return const_cast<TensorState&>(static_cast<const TensorState&>(operand));
}

/// Another handle to a state.
inline Tensor share_handle(TensorState& state) {
  state.references.fetch_add(1, std::memory_order_relaxed);
  return Access::adopt(&state);
}

/// A tensor with a type and no elements.
Tensor make_shell(DeviceState& device, DType dtype, Sizes sizes);

/// The same, for a type whose dtype, rank or sizes may be unknown.
Tensor make_shell(DeviceState& device, const TenonTensor& type);

/// A dense tensor whose elements are not initialised.
Tensor make_tensor(DeviceState& device, DType dtype, Sizes sizes);

/// A tensor of integers or bools in the host's memory, with these elements.
Tensor make_integers(DeviceState& host, DType dtype, Sizes sizes, Sizes elements);

/// A part of the memory of `source` with the dtype, shape and strides of `layout`.
Tensor make_view(TensorState& source, const TenonTensor& layout, int64_t byte_offset);

/// Marks a tensor that no one else holds as a constant.
Tensor as_constant(Tensor tensor);

}  // namespace tenon::detail
