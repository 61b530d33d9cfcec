#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <type_traits>

namespace tenon::detail {

/// A fixed number of uninitialised items, on the stack if they are few. It is what a SmallVector
/// comes down to where each nanosecond counts.
template <typename T, size_t kInline = 8>
  requires std::is_trivial_v<T>
class Scratch {
 public:
  explicit Scratch(size_t size)
      : items_(size <= kInline ? inline_.data() : new T[size]), size_(size) {}

  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  ~Scratch() {
    if (size_ > kInline) [[unlikely]] {
      delete[] items_;
    }
  }

  [[nodiscard]] T* data() const { return items_; }
  [[nodiscard]] size_t size() const { return size_; }
  T& operator[](size_t index) const { return items_[index]; }

 private:
  std::array<T, kInline> inline_;
  T* items_;
  size_t size_;
};

}  // namespace tenon::detail
