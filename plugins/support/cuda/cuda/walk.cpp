#include "cuda/walk.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "cuda/gpu.hpp"

namespace tenon::cuda {
namespace {

// Half the range of 32 bits is left for the last stride of a loop.
constexpr int64_t kNarrowLimit = int64_t{1} << 30;

int capacity_for(int64_t rank) {
  constexpr int kUsualRank = 6;
  if (rank == 1) {
    return 1;
  }
  return rank <= kUsualRank ? kUsualRank : sdk::kMaxRank;
}

bool needs_wide_indices(const sdk::StridedLoop& loop, int operand_count) {
  for (int operand = 0; operand < operand_count; ++operand) {
    int64_t reach = 0;
    for (int64_t axis = 0; axis < loop.shape().size(); ++axis) {
      reach += (loop.shape()[axis] - 1) * std::abs(loop.stride(operand, axis));
    }
    if (reach >= kNarrowLimit) {
      return true;
    }
  }
  return loop.count() >= kNarrowLimit;
}

// The multiplier and shift that divide 31-bit numbers by `size` (Granlund and Montgomery, 1994).
int64_t reciprocal_of(int64_t size) {
  if (size < 1 || size >= kNarrowLimit) {
    return 0;
  }
  const auto divisor = static_cast<uint64_t>(size);
  const uint64_t shift = std::bit_width(divisor - 1);
  const uint64_t multiplier = ((((uint64_t{1} << shift) - divisor) << 32U) / divisor) + 1;
  return static_cast<int64_t>((shift << 32U) | multiplier);
}

}  // namespace

Walk::Walk(const sdk::StridedLoop& loop, int operand_count, int64_t width)
    : operand_count_(operand_count),
      capacity_(capacity_for(loop.shape().size())),
      wide_(needs_wide_indices(loop, operand_count)) {
  const int64_t rank = loop.shape().size();
  int64_t* word = words_.data();
  *word++ = loop.count() / width;
  *word++ = rank;

  for (int64_t axis = rank - 1; axis >= 0; --axis) {
    const int64_t step = axis == rank - 1 ? width : 1;
    const int64_t size = loop.shape()[axis] / step;
    *word++ = size;
    *word++ = axis == 0 ? 0 : reciprocal_of(size);
    for (int operand = 0; operand < operand_count; ++operand) {
      *word++ = loop.stride(operand, axis) * step;
    }
  }
  std::fill_n(word, (capacity_ - rank) * (2 + operand_count), 0);
}

void append_text(std::string& text, const Walk& walk) {
  text += walk.wide_ ? "Walk<int64_t," : "Walk<int32_t,";
  sdk::append_text(text, walk.operand_count_);
  text += ',';
  sdk::append_text(text, walk.capacity_);
  text += '>';
}

bool is_packable(const sdk::StridedLoop& loop, int operand, const void* data, int64_t element_bytes,
                 int64_t width) {
  int64_t multiples = loop.shape().back();
  if (loop.row_stride(operand) == 0) {
    return multiples % width == 0;
  }

  for (int64_t axis = 0; axis < loop.shape().size() - 1; ++axis) {
    multiples |= loop.stride(operand, axis);
  }
  return loop.row_stride(operand) == 1 && multiples % width == 0 &&
         is_aligned(data, element_bytes * width);
}

}  // namespace tenon::cuda
