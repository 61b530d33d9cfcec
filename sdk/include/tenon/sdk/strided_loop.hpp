#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <span>
#include <tenon/sdk/axis_vector.hpp>
#include <tenon/sdk/tensor_view.hpp>
#include <tenon/sdk/threads.hpp>

namespace tenon::sdk {

/// Walks one shape in row-major order, a row at a time, with an offset for each of several
/// operands. Axes of size 1 are dropped and neighbours merged where all strides allow, so rows are
/// long.
class StridedLoop {
 public:
  static constexpr int kMaxOperands = 16;

  using Strides = std::span<const int64_t>;
  using Offsets = std::array<int64_t, kMaxOperands>;

  StridedLoop(std::span<const int64_t> shape, std::initializer_list<Strides> operands)
      : StridedLoop(shape, std::span(operands.begin(), operands.size())) {}

  StridedLoop(std::span<const int64_t> shape, std::span<const Strides> operands)
      : operand_count_(static_cast<int>(operands.size())) {
    require(operand_count_ <= kMaxOperands, "a loop takes at most ", kMaxOperands, " operands");
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] != 1) {
        add_axis(shape[axis], axis, operands);
      }
    }
    if (shape_.empty()) {
      shape_.push_back(1);
      strides_[0].fill(0);
    }
  }

  /// The sizes after merging. There is at least one, and the last is the length of a row.
  [[nodiscard]] const Extents& shape() const { return shape_; }
  [[nodiscard]] int64_t count() const { return product(shape_); }

  /// An operand's stride on an axis of `shape()`, and along a row.
  [[nodiscard]] int64_t stride(int operand, int64_t axis) const { return strides_[axis][operand]; }
  [[nodiscard]] int64_t row_stride(int operand) const { return stride(operand, shape_.size() - 1); }

  /// Calls `visit(offsets, length)` for each row or part of one among the elements `begin` to
  /// `end`.
  template <typename Visit>
  void for_each_row(int64_t begin, int64_t end, const Visit& visit) const {
    if (begin >= end) {
      return;
    }

    Extents index = shape_;
    Offsets offsets{};
    int64_t rest = begin;
    for (int64_t axis = shape_.size() - 1; axis >= 0; --axis) {
      index[axis] = rest % shape_[axis];
      rest /= shape_[axis];
      move(offsets, axis, index[axis]);
    }

    for (int64_t left = end - begin; left > 0; next_row(index, offsets)) {
      const int64_t in_row = shape_.back() - index.back();
      const int64_t length = in_row < left ? in_row : left;
      visit(static_cast<const Offsets&>(offsets), length);
      left -= length;
    }
  }

 private:
  void add_axis(int64_t size, size_t axis, std::span<const Strides> operands) {
    bool merges = !shape_.empty();
    for (int operand = 0; merges && operand < operand_count_; ++operand) {
      merges = row_stride(operand) == operands[operand][axis] * size;
    }

    if (merges) {
      shape_.back() *= size;
    } else {
      shape_.push_back(size);
    }
    for (int operand = 0; operand < operand_count_; ++operand) {
      strides_[shape_.size() - 1][operand] = operands[operand][axis];
    }
  }

  void move(Offsets& offsets, int64_t axis, int64_t steps) const {
    for (int operand = 0; operand < operand_count_; ++operand) {
      offsets[operand] += steps * strides_[axis][operand];
    }
  }

  void next_row(Extents& index, Offsets& offsets) const {
    for (int64_t axis = shape_.size() - 1; axis > 0; --axis) {
      move(offsets, axis, -index[axis]);
      index[axis] = 0;
      if (index[axis - 1] + 1 < shape_[axis - 1]) {
        ++index[axis - 1];
        move(offsets, axis - 1, 1);
        return;
      }
    }
  }

  int operand_count_;
  Extents shape_;
  std::array<Offsets, kMaxRank> strides_;
};

/// Copies `length` elements, stepping by strides that count elements.
inline void copy_row(DType dtype, const void* from, int64_t from_stride, void* to,
                     int64_t to_stride, int64_t length) {
  if (from_stride == 1 && to_stride == 1) {
    std::memcpy(to, from, length * element_bytes(dtype));
    return;
  }

  visit_dtype<kUnsigned>(storage_dtype(dtype), [&]<typename T>() {
    constexpr auto kBytes = static_cast<int64_t>(sizeof(T));
    const auto* source = static_cast<const std::byte*>(from);
    auto* target = static_cast<std::byte*>(to);
    for (int64_t index = 0; index < length; ++index) {
      std::memcpy(target + (index * to_stride * kBytes), source + (index * from_stride * kBytes),
                  sizeof(T));
    }
  });
}

/// Copies a tensor in host memory to another of its dtype, whose shape it broadcasts to.
inline void copy_tensor(const TensorView& from, const TensorView& to, Threads threads = Threads()) {
  if (to.count() == 0) {
    return;
  }

  const Extents from_strides = from.broadcast_strides(to.shape());
  const StridedLoop loop(to.shape(), {from_strides, to.strides()});
  const int64_t bytes = element_bytes(to.dtype());
  threads.parallel_for(loop.count(), kParallelGrain, [&](int64_t begin, int64_t end) {
    loop.for_each_row(begin, end, [&](const StridedLoop::Offsets& offsets, int64_t length) {
      copy_row(to.dtype(), from.data() + (offsets[0] * bytes), loop.row_stride(0),
               to.data() + (offsets[1] * bytes), loop.row_stride(1), length);
    });
  });
}

}  // namespace tenon::sdk
