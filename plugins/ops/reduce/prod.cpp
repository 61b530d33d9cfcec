#include <tenon/plugin.hpp>

#include "hooks.hpp"
#include "total.hpp"

namespace tenon::reduce {
namespace {

using namespace sdk;

void prod_shape(ShapeContext& ctx) {
  reduction_shape(ctx);
  reduce_contents(ctx, 1, combine_wrapping<Multiply>);
}

/// Each element's share is the product of the others. Zeros are counted, not divided by.
void prod_gradient(GradientContext& ctx) {
  const Value x = ctx.input(0);
  const Value zero = ctx.scalar(0, x.dtype());
  const Value is_zero = ctx.call("equal", {x, zero});

  const Value factors = ctx.call("where", {is_zero, ctx.scalar(1, x.dtype()), x});
  const Value others = reduce_alike(ctx, "prod", factors) / factors;
  const Value no_other_zero = ctx.call("equal", {reduce_alike(ctx, "sum", is_zero), is_zero});

  ctx.set_gradient(
      0, with_reduced_axes(ctx, ctx.upstream()) * ctx.call("where", {no_other_zero, others, zero}));
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("prod", prod_shape, widen_integers)
      .doc("Multiplies the elements along the given axes, or else along all.")
      .example("[[1., 2.], [3., 4.]], [0]", "[3., 8.]")
      .input("x")
      .contents_input("axes")
      .optional()
      .output("product")
      .attr("keepdims", false)
      .trait(OperatorTrait::reduces)
      .gradient(prod_gradient, {"x", "axes"})
      .decompose(compute_in_float32)
      .kernel<TotalKernel<Multiply>>("cpu", {.dtypes = kTotals});
}

}  // namespace tenon::reduce
