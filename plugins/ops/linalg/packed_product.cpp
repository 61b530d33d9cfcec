#include "packed_product.hpp"

#include <string>
#include <tenon/sdk/strided_loop.hpp>

namespace tenon::linalg {

using namespace sdk;

namespace {

constexpr int64_t kFloatBytes = sizeof(float);

/// From this many pairs of matrices per thread, each thread takes whole pairs.
constexpr int64_t kPairsPerThread = 2;

/// Whether rows are scattered, or so spread that a right matrix would be packed more than once.
bool needs_dense_left(const PrepareContext& ctx, const MatrixBatch& batch) {
  return batch.left.column != 1 || (ctx.input(1).rank() <= 2 && batch.count() > 1);
}

MatrixBatch with_dense_left(const PrepareContext& ctx) {
  const TensorView left = ctx.input(0);
  const Extents strides = dense_strides(left.shape());
  return {TensorView(left.dtype(), left.shape(), strides, nullptr), ctx.input(1)};
}

/// Its leading axes, if any, have the size 1. A vector is one column.
void unpack_right(const void* packed, const TensorView& right, Threads threads) {
  const bool is_matrix = right.rank() > 1;
  const int64_t row_axis = is_matrix ? right.rank() - 2 : 0;
  const gemm::Matrix like{.data = nullptr,
                          .rows = right.shape()[row_axis],
                          .columns = is_matrix ? right.shape().back() : 1,
                          .row_stride = right.strides()[row_axis],
                          .column_stride = right.strides().back()};
  gemm::unpack(static_cast<const float*>(packed), like, right.data<float>(), threads);
}

}  // namespace

StagedInput::StagedInput(PrepareContext& ctx, int input)
    : StagedInput(ctx, input, ctx.has_input(input) && !ctx.input(input).is_dense()) {}

StagedInput::StagedInput(PrepareContext& ctx, int input, bool copies) : input_(input) {
  if (copies) {
    copy_ = WorkspaceBuffer<float>(ctx, ctx.input(input).count());
  }
}

const float* StagedInput::data(KernelContext& ctx) const {
  if (!copy_) {
    return ctx.has_input(input_) ? ctx.input(input_).data<float>() : nullptr;
  }

  const TensorView given = ctx.input(input_);
  const Extents strides = dense_strides(given.shape());
  float* copy = copy_.data(ctx);
  copy_tensor(given, {given.dtype(), given.shape(), strides, copy}, ctx.threads());
  return copy;
}

PackedProduct::PackedProduct(PrepareContext& ctx)
    : PackedProduct(ctx, MatrixBatch(ctx.input(0), ctx.input(1))) {}

PackedProduct::PackedProduct(PrepareContext& ctx, const MatrixBatch& given)
    : left_(ctx, 0, needs_dense_left(ctx, given)),
      batch_(needs_dense_left(ctx, given) ? with_dense_left(ctx) : given),
      packed_count_(gemm::packed_count(batch_.depth, batch_.columns)),
      shares_out_pairs_(batch_.count() >= kPairsPerThread * ctx.threads().count()) {
  if (!ctx.is_constant(1) || batch_.count() > 1 || packed_count_ == 0) {
    const int64_t copies = shares_out_pairs_ ? ctx.threads().count() : 1;
    packed_fresh_ = WorkspaceBuffer<float>(ctx, packed_count_, copies);
    return;
  }

  const std::string key = to_text("gemm panels of ", gemm::panel_width());
  const auto pack = [&](const TensorView& right, void* packed) {
    const MatrixBatch::Strides strides = MatrixBatch(ctx.input(0), right).right;
    gemm::pack({right.data<float>(), batch_.depth, batch_.columns, strides.row, strides.column},
               static_cast<float*>(packed), ctx.threads());
  };
  packed_constant_ = static_cast<const float*>(
      ctx.pack_reversibly<unpack_right>(1, key, (Dim(packed_count_) * kFloatBytes).value(), pack));
}

gemm::Matrix PackedProduct::right_matrix(const float* right, int64_t pair) const {
  return {.data = right + batch_.offset(batch_.right, pair),
          .rows = batch_.depth,
          .columns = batch_.columns,
          .row_stride = batch_.right.row,
          .column_stride = batch_.right.column};
}

void PackedProduct::run(KernelContext& ctx, const gemm::Epilogue& epilogue) const {
  const float* left = left_.data(ctx);
  const int64_t output_count = batch_.rows * batch_.columns;
  const Threads pair_threads = shares_out_pairs_ ? ctx.threads() : Threads();
  const Threads matrix_threads = shares_out_pairs_ ? Threads() : ctx.threads();

  const auto multiply_pairs = [&](int64_t begin, int64_t end, int worker) {
    for (int64_t pair = begin; pair < end; ++pair) {
      gemm::Product product{.rows = batch_.rows,
                            .columns = batch_.columns,
                            .depth = batch_.depth,
                            .left = left + batch_.offset(batch_.left, pair),
                            .left_stride = batch_.left.row,
                            .packed = packed_constant_,
                            .output = ctx.output(0).data<float>() + (pair * output_count),
                            .output_stride = batch_.columns,
                            .epilogue = epilogue};
      if (epilogue.residual != nullptr) {
        product.epilogue.residual += pair * output_count;
        product.epilogue.residual_stride = batch_.columns;
      }

      if (packed_constant_ == nullptr) {
        float* packed = packed_fresh_.data(ctx, worker);
        gemm::pack(right_matrix(ctx.input(1).data<float>(), pair), packed, matrix_threads);
        product.packed = packed;
      }
      gemm::multiply(product, matrix_threads);
    }
  };
  pair_threads.parallel_for(
      batch_.count(), gemm::grain_for(batch_.rows, batch_.columns, batch_.depth), multiply_pairs);
}

}  // namespace tenon::linalg
