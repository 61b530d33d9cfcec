#include <cmath>
#include <numerics/precision.hpp>
#include <tenon/plugin.hpp>

#include "hooks.hpp"

namespace tenon::reduce {
namespace {

using namespace numerics;

/// The greatest element of each group, to take out so that no power overflows.
Value greatest_of(const BuildContext& ctx, Value x) {
  return ctx.call("max", {x, ctx.input(1), number_like(x, -INFINITY)}, {{"keepdims", true}});
}

/// The sum is 1 for the greatest element and a rest, which keeps its digits by staying apart.
void logsumexp_decomposition(DecomposeContext& ctx) {
  const Value x = widened(ctx.input(0));
  const auto sum = [&](Value terms) {
    return ctx.call("sum", {terms, ctx.input(1)}, ctx.arguments());
  };

  const Value greatest = greatest_of(ctx, x);
  const Value is_greatest = ctx.call("equal", {x, greatest});
  const Value powers = ctx.call("exp", {x - replaced(greatest, ctx.call("isinf", {greatest}), 0)});
  const Value ones = in_dtype(is_greatest, x.dtype());
  const Value rest = sum(powers - ones) + (sum(ones) - 1);

  const Value result = without_reduced_axes(ctx, greatest) + ctx.call("log1p", {rest});
  ctx.set_output(0, in_dtype(result, ctx.output().dtype()));
}

/// The slopes are the softmax. Far from 0, the result has too few digits to give that.
void logsumexp_gradient(GradientContext& ctx) {
  const Value x = widened(ctx.input(0));
  const Value powers = ctx.call("exp", {x - greatest_of(ctx, x)});
  ctx.set_gradient(
      0, powers * (with_reduced_axes(ctx, ctx.upstream()) / reduce_alike(ctx, "sum", powers)));
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("logsumexp", reduction_shape, real_dtype)
      .doc("Gives log(sum(exp(x))) along the given axes, or else along all.")
      .example("[[0., 0.], [1000., -inf]], [1]", "[0.6931472, 1000.]")
      .input("x")
      .contents_input("axes")
      .optional()
      .output("logarithm")
      .attr("keepdims", false)
      .gradient(logsumexp_gradient, {"x", "axes"})
      .decompose(logsumexp_decomposition);
}

}  // namespace tenon::reduce
