#include "block_grid.hpp"

#include <algorithm>
#include <span>

#include "matrix_copy.hpp"

namespace tenon::cpu {

BlockGrid::BlockGrid(const sdk::StridedLoop& loop, int operand_count, int64_t capacity)
    : loop_(loop), operand_count_(operand_count), axis_(loop.shape().size() - 1) {
  const sdk::Extents& shape = loop.shape();
  while (axis_ > 0 && slice_ * shape[axis_] <= capacity) {
    slice_ *= shape[axis_--];
  }

  height_ = std::min(shape[axis_], capacity / slice_);
  cuts_ = (shape[axis_] + height_ - 1) / height_;
  block_count_ = sdk::product(std::span(shape.data(), axis_)) * cuts_;
}

BlockGrid::Block BlockGrid::block(int64_t index) const {
  const sdk::Extents& shape = loop_.shape();
  int64_t outer = axis_ == 0 ? 0 : index / cuts_;
  const int64_t start = (index - (outer * cuts_)) * height_;

  Block block;
  block.first = ((outer * shape[axis_]) + start) * slice_;
  block.height = std::min(height_, shape[axis_] - start);
  block.count = block.height * slice_;
  for (int operand = 0; operand < operand_count_; ++operand) {
    block.offsets[operand] = start * loop_.stride(operand, axis_);
  }

  for (int64_t axis = axis_ - 1; outer > 0; --axis) {
    const int64_t position = outer % shape[axis];
    outer /= shape[axis];
    for (int operand = 0; operand < operand_count_; ++operand) {
      block.offsets[operand] += position * loop_.stride(operand, axis);
    }
  }
  return block;
}

bool BlockGrid::is_dense(int operand) const {
  int64_t expected = 1;
  for (int64_t axis = loop_.shape().size() - 1; axis > axis_; --axis) {
    if (loop_.stride(operand, axis) != expected) {
      return false;
    }
    expected *= loop_.shape()[axis];
  }
  return height_ == 1 || loop_.stride(operand, axis_) == expected;
}

void BlockGrid::gather(int operand, int64_t element_bytes, const Block& block,
                       const std::byte* from, std::byte* to) const {
  const auto size_of = [&](int64_t axis) {
    return axis == axis_ ? block.height : loop_.shape()[axis];
  };
  const int64_t last = loop_.shape().size() - 1;
  const bool has_rows = axis_ < last;
  const MatrixCopy layout{.element_bytes = element_bytes,
                          .rows = has_rows ? size_of(last - 1) : 1,
                          .columns = size_of(last),
                          .from_row_stride = has_rows ? loop_.stride(operand, last - 1) : 0,
                          .from_column_stride = loop_.row_stride(operand),
                          .to_row_stride = size_of(last)};

  const int64_t area = layout.rows * layout.columns;
  for (int64_t matrix = 0; matrix * area < block.count; ++matrix) {
    int64_t offset = 0;
    for (int64_t axis = last - 2, rest = matrix; rest > 0; rest /= size_of(axis--)) {
      offset += rest % size_of(axis) * loop_.stride(operand, axis);
    }
    copy_matrix(layout, from + (offset * element_bytes), to + (matrix * area * element_bytes));
  }
}

}  // namespace tenon::cpu
