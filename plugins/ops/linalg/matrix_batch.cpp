#include "matrix_batch.hpp"

#include <algorithm>

namespace tenon::linalg {

using namespace sdk;

namespace {

/// The size and stride of an axis that counts from the end, as broadcasting reads it.
struct BroadcastAxis {
  BroadcastAxis(const TensorView& tensor, int64_t axis)
      : size(-axis <= tensor.rank() ? tensor.size(axis) : 1),
        stride(size == 1 ? 0 : tensor.stride(axis)) {}

  int64_t size;
  int64_t stride;
};

void merge_batch_into_rows(MatrixBatch& batch) {
  while (!batch.shape.empty() && batch.right.batch.back() == 0) {
    const int64_t stride = batch.left.batch.back();
    if (batch.rows > 1 && stride != batch.rows * batch.left.row) {
      return;
    }

    batch.left.row = batch.rows > 1 ? batch.left.row : stride;
    batch.rows *= batch.shape.back();
    for (Extents* axes : {&batch.shape, &batch.left.batch, &batch.right.batch}) {
      axes->resize(axes->size() - 1, 0);
    }
  }
}

}  // namespace

MatrixBatch::MatrixBatch(const TensorView& left_operand, const TensorView& right_operand)
    : rows(BroadcastAxis(left_operand, -2).size),
      depth(left_operand.size(-1)),
      columns(right_operand.rank() > 1 ? right_operand.size(-1) : 1) {
  left.row = BroadcastAxis(left_operand, -2).stride;
  left.column = depth > 1 ? left_operand.stride(-1) : 1;
  right.row = right_operand.stride(right_operand.rank() > 1 ? -2 : -1);
  right.column = columns > 1 ? right_operand.stride(-1) : 1;

  for (int64_t axis = -std::max(left_operand.rank(), right_operand.rank()); axis < -2; ++axis) {
    const BroadcastAxis in_left(left_operand, axis);
    const BroadcastAxis in_right(right_operand, axis);
    if (in_left.size > 1 || in_right.size > 1) {
      shape.push_back(std::max(in_left.size, in_right.size));
      left.batch.push_back(in_left.stride);
      right.batch.push_back(in_right.stride);
    }
  }
  merge_batch_into_rows(*this);
}

int64_t MatrixBatch::offset(const Strides& operand, int64_t index) const {
  int64_t result = 0;
  for (int64_t axis = shape.size() - 1; axis >= 0; --axis) {
    result += (index % shape[axis]) * operand.batch[axis];
    index /= shape[axis];
  }
  return result;
}

}  // namespace tenon::linalg
