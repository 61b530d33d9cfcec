#pragma once

#include <cstdint>

#include "gemm/gemm.hpp"

/// The work of one thread: some rows times some panels.
namespace tenon::gemm {

struct Range {
  int64_t begin;
  int64_t end;
};

inline int64_t ceil_divide(int64_t dividend, int64_t divisor) {
  return (dividend + divisor - 1) / divisor;
}

/// The size of the fewest, nearly equal blocks of at most `limit` that cover `total`.
inline int64_t block_size(int64_t total, int64_t limit, int64_t multiple) {
  const int64_t blocks = ceil_divide(total, limit);
  return blocks <= 1 ? limit : ceil_divide(total, blocks * multiple) * multiple;
}

/// The share of a product that lies in these rows and columns. It has no packed operand yet.
Product window_of(const Product& whole, Range rows, Range columns);

struct Block {
  /// At most `kBlockRows`.
  Range rows;
  Range panels;

  /// A panel's worth of memory that the thread is likely to read next, and fetches meanwhile.
  const float* following;
};

/// `threads` only tells whether the call was cancelled.
void multiply_block(const Product& product, const Block& block, sdk::Threads threads);

}  // namespace tenon::gemm
