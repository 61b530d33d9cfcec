#pragma once

#include <cstdint>
#include <tenon/sdk/tensor_view.hpp>

namespace tenon::linalg {

/// The operands of a matrix product, read as pairs of matrices: (rows, depth) and (depth, columns).
/// Leading axes that share one right matrix count as rows, where their strides allow.
struct MatrixBatch {
  /// Where one operand keeps its matrices, in elements.
  struct Strides {
    sdk::Extents batch;
    int64_t row = 0;
    int64_t column = 0;
  };

  /// The operands are valid for `matmul`, and their product is not empty.
  MatrixBatch(const sdk::TensorView& left_operand, const sdk::TensorView& right_operand);

  [[nodiscard]] int64_t count() const { return sdk::product(shape); }

  /// Where an operand's matrix for the pair `index` starts.
  [[nodiscard]] int64_t offset(const Strides& operand, int64_t index) const;

  sdk::Extents shape;
  int64_t rows;
  int64_t depth;
  int64_t columns;
  Strides left;
  Strides right;
};

}  // namespace tenon::linalg
