#pragma once

#include <cstdint>
#include <tenon/sdk/workspace.hpp>

#include "gemm/weights.hpp"
#include "matrix_batch.hpp"

namespace tenon::linalg {

/// A float32 input that a kernel copies to its workspace, if it cannot read it where it is.
class StagedInput {
 public:
  /// Copies the input unless it is dense or absent.
  StagedInput(sdk::PrepareContext& ctx, int input);

  StagedInput(sdk::PrepareContext& ctx, int input, bool copies);

  /// Its elements for one run; null if it is absent.
  [[nodiscard]] const float* data(sdk::KernelContext& ctx) const;

 private:
  int input_;
  sdk::WorkspaceBuffer<float> copy_;
};

/// Multiplies a kernel's float32 input 0 by its input 1, which may also hold 16-bit floats. They
/// may have any strides. A constant right matrix is packed once, and any other in each run.
class PackedProduct {
 public:
  explicit PackedProduct(sdk::PrepareContext& ctx);

  /// The epilogue's residual is dense, and has the output's shape.
  void run(sdk::KernelContext& ctx, const gemm::Epilogue& epilogue = {}) const;

 private:
  PackedProduct(sdk::PrepareContext& ctx, const MatrixBatch& given);

  [[nodiscard]] gemm::Weights right_matrix(const sdk::TensorView& right, int64_t pair) const;

  StagedInput left_;
  MatrixBatch batch_;
  bool shares_out_pairs_;
  bool reads_in_place_;
  const float* packed_constant_ = nullptr;

  /// Room for the whole right matrix, or for one panel of one that is read in place.
  sdk::WorkspaceBuffer<float> packed_fresh_;
};

}  // namespace tenon::linalg
