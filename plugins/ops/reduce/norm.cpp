#include <cmath>
#include <numerics/precision.hpp>
#include <numerics/scaling.hpp>
#include <tenon/plugin.hpp>

#include "hooks.hpp"

namespace tenon::reduce {
namespace {

using namespace numerics;

/// The elements are divided by their peak, so that their powers lie between 0 and 1.
void norm_decomposition(DecomposeContext& ctx) {
  const Value x = widened(ctx.input(0));
  const auto order = ctx.attr<double>("order");
  const Arguments keepdims = {{"keepdims", ctx.attr<bool>("keepdims")}};
  const auto give = [&](Value norm) { ctx.set_output(0, in_dtype(norm, ctx.output().dtype())); };
  if (order == 1) {
    give(ctx.call("sum", {ctx.call("abs", {x}), ctx.input(1)}, keepdims));
    return;
  }

  const Value peak = clipped(peak_of(x, ctx.input(1)), 0, greatest_finite(x));
  const Value ratios = x / replaced(peak, is_zero(peak), 1);
  const Value powers = order == 2
                           ? ctx.call("square", {ratios})
                           : ctx.call("power", {ctx.call("abs", {ratios}), number_like(x, order)});
  const Value total = ctx.call("sum", {powers, ctx.input(1)}, keepdims);
  give(root_of(total, order) * without_reduced_axes(ctx, peak));
}

/// A norm of zeros has the gradient 0.
void norm_gradient(GradientContext& ctx) {
  const Value x = widened(ctx.input(0));
  const auto order = ctx.attr<double>("order");
  const Value norm = with_reduced_axes(ctx, widened(ctx.output()));
  const Value vanishes = is_zero(norm);

  Value slope = x / replaced(norm, vanishes, 1);
  if (order == 1) {
    slope = ctx.call("sign", {x});
  } else if (order != 2) {
    slope = ctx.call("sign", {x}) *
            ctx.call("power", {ctx.call("abs", {slope}), number_like(x, order - 1)});
  }
  ctx.set_gradient(0, slope * replaced(with_reduced_axes(ctx, ctx.upstream()), vanishes, 0));
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("norm", reduction_shape, real_dtype)
      .doc("Gives sum(|x|^order)^(1 / order) along the given axes, or else along all.")
      .example("[[3., 4.], [5., 12.]], [1]", "[5., 13.]")
      .input("x")
      .contents_input("axes")
      .optional()
      .output("length")
      .attr("keepdims", false)
      .attr("order", 2.0)
      .range(1e-9, 1e9)
      .gradient(norm_gradient, {"x", "axes", "length"})
      .decompose(norm_decomposition);
}

}  // namespace tenon::reduce
