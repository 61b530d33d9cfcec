#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <tenon/sdk/strided_loop.hpp>

namespace tenon::cpu {

/// Cuts the shape of a loop into blocks that are each one run in row-major order: a few indices of
/// one axis, with all of the axes after it. Long rows are split, and short ones are batched.
class BlockGrid {
 public:
  /// Where a block lies.
  struct Block {
    int64_t first;  ///< Its first element, in row-major order.
    int64_t count;
    int64_t height;                     ///< How many indices of the cut axis it has.
    sdk::StridedLoop::Offsets offsets;  ///< Per operand, in elements.
  };

  /// No block has more than `capacity` elements. The loop must outlive the grid.
  BlockGrid(const sdk::StridedLoop& loop, int operand_count, int64_t capacity);

  [[nodiscard]] int64_t block_count() const { return block_count_; }
  [[nodiscard]] int64_t block_size() const { return height_ * slice_; }
  [[nodiscard]] Block block(int64_t index) const;

  /// Whether an operand's part of each block is dense, and so can be read where it is.
  [[nodiscard]] bool is_dense(int operand) const;

  /// Makes a dense copy of an operand's part of a block, which starts at `from`.
  void gather(int operand, int64_t element_bytes, const Block& block, const std::byte* from,
              std::byte* to) const;

 private:
  const sdk::StridedLoop& loop_;
  int operand_count_;
  int64_t axis_;       ///< The one that is cut.
  int64_t slice_ = 1;  ///< The elements at one index of it.
  int64_t height_;
  int64_t cuts_;
  int64_t block_count_;
};

}  // namespace tenon::cpu
