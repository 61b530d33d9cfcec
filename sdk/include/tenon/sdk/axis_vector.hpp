#pragma once

#include <tenon/abi.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <tenon/sdk/failure.hpp>

namespace tenon::sdk {

inline constexpr int64_t kMaxRank = TENON_MAX_RANK;

/// One trivial value per axis, off the heap. Only the entries in use are ever written or copied.
template <typename T>
class AxisVector {
 public:
  AxisVector() {}  // NOLINT(modernize-use-equals-default): that would zero every entry.

  AxisVector(std::initializer_list<T> items) { append(items); }

  template <typename Item>
  explicit AxisVector(std::span<Item> items) {
    append(items);
  }

  AxisVector(const AxisVector& other) { copy(other); }

  AxisVector& operator=(const AxisVector& other) {
    if (this != &other) {
      copy(other);
    }
    return *this;
  }

  ~AxisVector() = default;

  [[nodiscard]] int64_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }

  [[nodiscard]] T* data() { return items_.data(); }
  [[nodiscard]] const T* data() const { return items_.data(); }
  [[nodiscard]] T* begin() { return data(); }
  [[nodiscard]] const T* begin() const { return data(); }
  [[nodiscard]] T* end() { return data() + size_; }
  [[nodiscard]] const T* end() const { return data() + size_; }

  T& operator[](int64_t index) { return data()[index]; }
  const T& operator[](int64_t index) const { return data()[index]; }
  [[nodiscard]] T& back() { return data()[size_ - 1]; }
  [[nodiscard]] const T& back() const { return data()[size_ - 1]; }

  void push_back(T item) {
    require(size_ < kMaxRank, "the rank exceeds the limit of ", kMaxRank);
    data()[size_++] = item;
  }

  template <typename Items>
  void append(const Items& items) {
    for (const auto& item : items) {
      push_back(item);
    }
  }

  /// Drops entries from the end, or adds copies of `fill`.
  void resize(int64_t size, T fill) {
    while (size_ < size) {
      push_back(fill);
    }
    size_ = size;
  }

 private:
  void copy(const AxisVector& other) {
    size_ = other.size_;
    for (int64_t index = 0; index < size_; ++index) {
      data()[index] = other[index];
    }
  }

  int64_t size_ = 0;
  std::array<T, kMaxRank> items_;
};

/// Known sizes, strides, indices or axes.
using Extents = AxisVector<int64_t>;

/// Turns an axis that may count from the end into one from 0 up to `rank`, or rejects it.
inline int64_t normalize_axis(int64_t axis, int64_t rank) {
  require(axis >= -rank && axis < rank, "axis ", axis, " is out of range for rank ", rank);
  return axis < 0 ? axis + rank : axis;
}

/// Distinct axes of one tensor.
class AxisSet {
 public:
  [[nodiscard]] static AxisSet all(int64_t rank) {
    AxisSet axes;
    axes.bits_ = (uint64_t{1} << rank) - 1;
    return axes;
  }

  /// Adds an axis that may count from the end. One out of range, or given twice, is rejected.
  int64_t insert(int64_t axis, int64_t rank) {
    require(rank <= kMaxRank, "the rank exceeds the limit of ", kMaxRank);
    const int64_t index = normalize_axis(axis, rank);
    require(!contains(index), "axis ", axis, " is given twice");
    bits_ |= uint64_t{1} << index;
    return index;
  }

  [[nodiscard]] bool contains(int64_t axis) const { return ((bits_ >> axis) & 1U) != 0; }
  [[nodiscard]] bool empty() const { return bits_ == 0; }

 private:
  uint64_t bits_ = 0;
};

}  // namespace tenon::sdk
