#include "packed_product.hpp"

#include <string>
#include <tenon/sdk/strided_loop.hpp>

namespace tenon::linalg {

using namespace sdk;

namespace {

/// From this many pairs of matrices per thread, each thread takes whole pairs.
constexpr int64_t kPairsPerThread = 2;

/// A pair with more multiply-adds takes too long to run without a look at the deadline.
constexpr double kMostWorkPerPair = 0x1p26;

/// A vocabulary has at least so many elements, and so many times as many entries as features.
constexpr int64_t kLeastVocabularyCount = int64_t{1} << 21;
constexpr int64_t kLeastVocabularyAspect = 8;

bool has_many_small_pairs(const MatrixBatch& batch, int threads) {
  // Packing an element takes about as long as multiplying it by so many rows.
  constexpr double kPackingRows = 32;
  const double work = (static_cast<double>(batch.rows) + kPackingRows) *
                      static_cast<double>(batch.depth) * static_cast<double>(batch.columns);
  return batch.count() >= kPairsPerThread * threads && work <= kMostWorkPerPair;
}

/// Whether the right matrix is the transpose of a long table, as a language model's last one is.
/// Its embedding often reads the same table, and nothing else in a model is nearly as large, so a
/// packed copy would set the peak of memory.
bool is_vocabulary(const MatrixBatch& batch) {
  return batch.count() == 1 && batch.right.row == 1 &&
         batch.columns / kLeastVocabularyAspect >= batch.depth &&
         batch.depth * batch.columns >= kLeastVocabularyCount;
}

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
  gemm::unpack_weights(packed,
                       {.data = right.data(),
                        .dtype = right.dtype(),
                        .rows = right.shape()[row_axis],
                        .columns = is_matrix ? right.shape().back() : 1,
                        .row_stride = right.strides()[row_axis],
                        .column_stride = right.strides().back()},
                       threads);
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
      shares_out_pairs_(has_many_small_pairs(batch_, ctx.threads().count())),
      reads_in_place_(ctx.is_constant(1) && is_vocabulary(batch_)) {
  if (reads_in_place_) {
    packed_fresh_ =
        WorkspaceBuffer<float>(ctx, gemm::packed_count(batch_.depth, 1) * ctx.threads().count());
    return;
  }

  const int64_t count = gemm::packed_count(batch_.depth, batch_.columns);
  if (!ctx.is_constant(1) || batch_.count() > 1 || count == 0) {
    packed_fresh_ =
        WorkspaceBuffer<float>(ctx, count, shares_out_pairs_ ? ctx.threads().count() : 1);
    return;
  }

  const std::string key = to_text("gemm panels of ", gemm::panel_width());
  const auto pack = [&](const TensorView& right, void* packed) {
    const MatrixBatch::Strides strides = MatrixBatch(ctx.input(0), right).right;
    gemm::pack_weights(
        {right.data(), right.dtype(), batch_.depth, batch_.columns, strides.row, strides.column},
        packed, ctx.threads());
  };
  const int64_t bytes = (Dim(count) * element_bytes(ctx.input_dtype(1))).value();
  packed_constant_ =
      static_cast<const float*>(ctx.pack_reversibly<unpack_right>(1, key, bytes, pack));
}

gemm::Weights PackedProduct::right_matrix(const TensorView& right, int64_t pair) const {
  return {.data = right.data() + (batch_.offset(batch_.right, pair) * element_bytes(right.dtype())),
          .dtype = right.dtype(),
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
                            .epilogue = epilogue,
                            .packed_dtype = ctx.input_dtype(1)};
      if (epilogue.residual != nullptr) {
        product.epilogue.residual += pair * output_count;
        product.epilogue.residual_stride = batch_.columns;
      }

      if (reads_in_place_) {
        gemm::multiply_unpacked(product, right_matrix(ctx.input(1), pair), packed_fresh_.data(ctx),
                                matrix_threads);
        continue;
      }
      if (packed_constant_ == nullptr) {
        float* packed = packed_fresh_.data(ctx, worker);
        gemm::pack_weights(right_matrix(ctx.input(1), pair), packed, matrix_threads);
        product.packed = packed;
      }
      gemm::multiply(product, matrix_threads);
    }
  };
  pair_threads.parallel_for(
      batch_.count(), gemm::grain_for(batch_.rows, batch_.columns, batch_.depth), multiply_pairs);
}

}  // namespace tenon::linalg
