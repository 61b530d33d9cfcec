#include <algorithm>
#include <cstdint>
#include <numeric>
#include <tenon/plugin.hpp>
#include <utility>

namespace tenon::onnx_format {
namespace {

using namespace sdk;

Extents factor_axes(const Attributes& call, int64_t rank) {
  Extents axes = Shape::filled(rank, 0).extents();
  std::iota(axes.begin(), axes.end(), 0);
  if (call.attr<bool>("rows_first")) {
    require(rank >= 3, "a factor whose batch is transposed needs rank 3 or more, not ", rank);
    std::rotate(axes.begin(), axes.begin() + 1, axes.end() - 1);
  }
  if (call.attr<bool>("transposed") && rank >= 2) {
    std::swap(axes[rank - 2], axes[rank - 1]);
  }
  return axes;
}

void transpose_factor_shape(ShapeContext& ctx) {
  const Shape x = ctx.input(0);
  Shape y;
  for (const int64_t axis : factor_axes(ctx, x.rank())) {
    y.push_back(x[axis]);
  }
  ctx.set_output(0, y);
}

void transpose_factor_decomposition(DecomposeContext& ctx) {
  const Extents axes = factor_axes(ctx, ctx.input(0).rank());
  ctx.set_output(0, ctx.call("transpose", {ctx.input(0)}, {{"axes", Ints(axes)}}));
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("onnx.transpose_factor", transpose_factor_shape, same_dtype)
      .doc(
          "Moves the first axis behind the batch axes if `rows_first`, and then swaps the last "
          "two if `transposed`.")
      .example("[[[1., 2.]], [[3., 4.]]], rows_first=true, transposed=true",
               "[[[1., 3.], [2., 4.]]]")
      .input("x")
      .output("y")
      .attr("rows_first", false)
      .attr("transposed", false)
      .decompose(transpose_factor_decomposition);
}

}  // namespace tenon::onnx_format
