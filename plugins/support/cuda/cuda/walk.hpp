#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <tenon/sdk/strided_loop.hpp>

namespace tenon::cuda {

/// The host's side of the prelude's Walk, which turns an element's place in row-major order into an
/// offset for each of several operands. As a template argument it names that type, and as a
/// kernel's argument it is a value of it.
class Walk {
 public:
  using Strides = sdk::StridedLoop::Strides;

  Walk(std::span<const int64_t> shape, std::initializer_list<Strides> operands)
      : Walk(sdk::StridedLoop(shape, operands), static_cast<int>(operands.size())) {}

  /// Walks rows in steps of `width` elements, which must divide their length.
  Walk(const sdk::StridedLoop& loop, int operand_count, int64_t width = 1);

  /// The number of steps.
  [[nodiscard]] int64_t count() const { return words_[0]; }

  /// How many axes its type has room for. There are few such numbers, so that kernels are shared.
  [[nodiscard]] int capacity() const { return capacity_; }

  /// Whether places or offsets need 64 bits, which makes a division several times slower.
  [[nodiscard]] bool is_wide() const { return wide_; }

  friend const void* argument_bytes(const Walk& walk) { return walk.words_.data(); }
  friend void append_text(std::string& text, const Walk& walk);

 private:
  static constexpr int kHeadWords = 2;
  static constexpr int kAxisWords = 2 + sdk::StridedLoop::kMaxOperands;

  int operand_count_;
  int capacity_;
  bool wide_;
  std::array<int64_t, kHeadWords + (sdk::kMaxRank * kAxisWords)> words_;
};

/// Below this many elements a launch takes longer than the work, and the plainest kernel serves.
inline constexpr int64_t kLeastPackedCount = 16384;

/// Whether an operand's rows can be taken `width` elements at a time: as aligned packs, or as one
/// element that repeats. `width` is a power of two.
bool is_packable(const sdk::StridedLoop& loop, int operand, const void* data, int64_t element_bytes,
                 int64_t width);

}  // namespace tenon::cuda
