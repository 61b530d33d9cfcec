#include <selection/routes.hpp>
#include <string>
#include <tenon/plugin.hpp>

#include "gemm/gemm.hpp"

namespace tenon::linalg::routed {
namespace {

using namespace sdk;

enum Input { kX, kWeight, kRoutes };

void routed_matmul_shape(ShapeContext& ctx) {
  const Shape x = ctx.input(kX);
  require(x.rank() > 0, "'x' must have at least one axis, but is a scalar");
  const Shape weight = ctx.unify_input(kWeight, {Dim::unknown(), Dim::unknown(), x.back()},
                                       "'weight' must have the shape (matrices, columns, depth)");
  ctx.unify_input(kRoutes, x.without_axis(-1), "'routes' must have an element for each row");
  ctx.set_output(0, x.with_size(-1, weight[1]));
}

void routed_matmul_dtype(DTypeContext& ctx) {
  ctx.convert_input(kWeight, ctx.input(kX));
  ctx.set_outputs(ctx.input(kX));
}

/// Multiplies each row by every matrix, and keeps one result.
void routed_matmul_decomposition(DecomposeContext& ctx) {
  if (kHalves.contains(ctx.input(kX).dtype())) {
    compute_in_float32(ctx);
    return;
  }

  const auto in_shape = [&](Value value, const Shape& shape) {
    return ctx.call("reshape", {value, ctx.sizes(shape)});
  };
  const Shape weight = ctx.input(kWeight).shape();
  const Shape routes = ctx.input(kRoutes).shape();
  const Value joined = in_shape(ctx.input(kWeight), {weight[0] * weight[1], weight[2]});
  const Value all = ctx.call("matmul", {ctx.input(kX), ctx.call("transpose", {joined})});
  const Value kept = ctx.call("take_along_axis",
                              {in_shape(all, {routes.count(), weight[0], weight[1]}),
                               in_shape(ctx.input(kRoutes), {routes.count(), 1, 1})},
                              {{"axis", 1}});
  ctx.set_output(0, in_shape(kept, ctx.output().shape()));
}

/// One of the matrices of `weight`, as a right operand.
gemm::Matrix matrix_of(const TensorView& weight, int64_t index) {
  return {.data = weight.data<float>() + (index * weight.stride(0)),
          .rows = weight.size(2),
          .columns = weight.size(1),
          .row_stride = weight.stride(2),
          .column_stride = weight.stride(1)};
}

void unpack_matrices(const void* packed, const TensorView& weight, Threads threads) {
  const int64_t count = gemm::packed_count(weight.size(2), weight.size(1));
  for (int64_t index = 0; index < weight.size(0); ++index) {
    gemm::unpack(static_cast<const float*>(packed) + (index * count), matrix_of(weight, index),
                 weight.data<float>() + (index * weight.stride(0)), threads);
  }
}

class RoutedMatmul {
 public:
  explicit RoutedMatmul(PrepareContext& ctx)
      : matrices_(ctx.input(kWeight).size(0)),
        columns_(ctx.input(kWeight).size(1)),
        depth_(ctx.input(kWeight).size(2)),
        packed_count_(gemm::packed_count(depth_, columns_)) {
    if (!ctx.is_constant(kWeight) || ctx.input(kWeight).count() == 0) {
      scratch_ = WorkspaceBuffer<float>(ctx, packed_count_);
      return;
    }

    const auto pack = [&](const TensorView& weight, void* packed) {
      for (int64_t index = 0; index < matrices_; ++index) {
        gemm::pack(matrix_of(weight, index), static_cast<float*>(packed) + (index * packed_count_),
                   ctx.threads());
      }
    };
    const Dim bytes = Dim(matrices_) * packed_count_ * sizeof(float);
    constant_ = static_cast<const float*>(ctx.pack_reversibly<unpack_matrices>(
        kWeight, to_text("routed panels of ", gemm::panel_width()), bytes.value(), pack));
  }

  void run(KernelContext& ctx) const {
    const auto multiply = [&](int64_t matrix, int64_t first, int64_t rows) {
      if (scratch_) {
        gemm::pack(matrix_of(ctx.input(kWeight), matrix), scratch_.data(ctx), ctx.threads());
      }
      gemm::multiply(
          {.rows = rows,
           .columns = columns_,
           .depth = depth_,
           .left = ctx.input(kX).data<float>() + (first * depth_),
           .left_stride = depth_,
           .packed = scratch_ ? scratch_.data(ctx) : constant_ + (matrix * packed_count_),
           .output = ctx.output(0).data<float>() + (first * columns_),
           .output_stride = columns_},
          ctx.threads());
    };
    selection::for_each_route(ctx.input(kRoutes), matrices_, multiply);
  }

 private:
  int64_t matrices_;
  int64_t columns_;
  int64_t depth_;
  int64_t packed_count_;  ///< Of one matrix.
  const float* constant_ = nullptr;
  WorkspaceBuffer<float> scratch_;
};

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("routed_matmul", routed_matmul_shape, routed_matmul_dtype)
      .doc(
          "Multiplies each row of `x` by the transpose of the matrix that its route names, as a "
          "mixture of experts does. It is fastest if equal routes adjoin.")
      .example("[[1., 2.], [3., 4.]], [[[1., 10.]], [[2., 0.]]], [1, 0]", "[[2.], [43.]]")
      .input("x", kFloats)
      .input("weight", kFloats)
      .input("routes", DType::int64)
      .output("y")
      .decompose(routed_matmul_decomposition)
      .kernel<RoutedMatmul>("cpu", {.dtypes = DType::float32});
}

}  // namespace tenon::linalg::routed
