#pragma once

#include <cstdint>
#include <vector>

#include "integer_weights.hpp"
#include "operands.hpp"
#include "routines.hpp"

namespace tenon::quant {

/// Where a product finds the bytes of `x`, and where its results go, in elements.
struct ProductGeometry {
  WeightLayout weights;
  std::vector<int64_t> row_starts;
  std::vector<int64_t> segment_starts;  ///< From the start of a row.
  int64_t x_group_stride;
  int64_t output_row_stride;
  int64_t output_group_stride;
  int64_t parameter_group_stride;  ///< 0 if all groups have the same scales and zero points.
  bool is_depthwise;
};

/// A kernel's `x` as dense unsigned bytes amid a border of its zero point: signed ones have had 128
/// added. It is copied only if it must be.
class StagedBytes {
 public:
  /// `x` starts at the index `corner` of a tensor of `sizes`, which has no border on its last axis.
  /// Past its end, `slack` bytes may be read.
  StagedBytes(PrepareContext& ctx, const Extents& sizes, const Extents& corner, int64_t slack);

  [[nodiscard]] const uint8_t* data(const KernelContext& ctx) const;

 private:
  /// Where `x` has the pixels of one line along the last axis but one. Null in the border.
  [[nodiscard]] const uint8_t* find_line(const TensorView& x, int64_t line) const;

  Extents sizes_;
  Extents corner_;
  WorkspaceBuffer<uint8_t> copy_;
};

/// The kernel of a product whose zero point for `x` and for the output are single numbers. Each
/// other parameter is one too, or runs along its last axis with the columns.
class IntegerProduct {
 public:
  IntegerProduct(PrepareContext& ctx, ProductGeometry geometry);

  void run(const KernelContext& ctx, const uint8_t* x) const;

 private:
  /// Fills the buffers that have an element for each column. Tells whether any zero point is not 0.
  bool spread_parameters(const KernelContext& ctx, const int32_t* column_sums) const;

  void sum_rows(const KernelContext& ctx, const uint8_t* x) const;

  const Routines* routines_;
  ProductGeometry geometry_;
  IntegerWeights weights_;
  WorkspaceBuffer<int32_t> initial_sums_;
  WorkspaceBuffer<int32_t> weight_zeros_;
  WorkspaceBuffer<float> scales_;
  WorkspaceBuffer<float> biases_;
  WorkspaceBuffer<int32_t> row_sums_;
};

}  // namespace tenon::quant
