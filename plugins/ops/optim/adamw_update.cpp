#include <tenon/plugin.hpp>

#include "update.hpp"

namespace tenon::optim {
namespace {

using namespace sdk;

void adamw_dtype(DTypeContext& ctx) {
  require(ctx.attr<double>("beta1") < 1 && ctx.attr<double>("beta2") < 1,
          "'beta1' and 'beta2' must be below 1");
  update_dtype(ctx);
}

/// The share of a running average that its zero start has left to the gradients. It is the small
/// difference of two numbers near 1, and so is computed in float64.
Value gathered_share(const DecomposeContext& ctx, double beta, DType dtype) {
  const Value step = in_dtype(ctx.input(4), DType::float64);
  return in_dtype(1 - ctx.call("power", {ctx.scalar(beta, DType::float64), step}), dtype);
}

void adamw_decomposition(DecomposeContext& ctx) {
  const auto beta1 = ctx.attr<double>("beta1");
  const auto beta2 = ctx.attr<double>("beta2");
  const Value weight = widened(ctx, 0);
  const Value gradient = widened(ctx, 1);
  const Value rate = widened(ctx, 5);

  const Value mean = (beta1 * widened(ctx, 2)) + ((1 - beta1) * gradient);
  const Value mean_square = (beta2 * widened(ctx, 3)) + ((1 - beta2) * gradient * gradient);

  const Value stride = rate / gathered_share(ctx, beta1, weight.dtype());
  const Value scale = ctx.call("sqrt", {mean_square}) /
                      ctx.call("sqrt", {gathered_share(ctx, beta2, weight.dtype())});
  const Value decayed = weight * (1 - (rate * ctx.attr<double>("weight_decay")));
  set_updated(
      ctx, {decayed - (stride * mean / (scale + ctx.attr<double>("epsilon"))), mean, mean_square});
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("adamw_update", update_shape, adamw_dtype)
      .doc(
          "Takes one step of Adam with decoupled weight decay; the averages start at zero, and "
          "`step` counts from 1.")
      .example("[1., 2.], [2., -4.], [0., 0.], [0., 0.], 1, 0.1",
               "[0.899, 2.098], [0.2, -0.4], [0.004, 0.016]")
      .input("weight", kFloats)
      .input("gradient", kFloats)
      .input("mean", kFloats)
      .input("mean_square", kFloats)
      .input("step", kIntegers)
      .input("learning_rate", kFloats)
      .output("new_weight")
      .reuses("weight")
      .output("new_mean")
      .reuses("mean")
      .output("new_mean_square")
      .reuses("mean_square")
      .attr("beta1", 0.9)
      .range(0, 1)
      .attr("beta2", 0.999)
      .range(0, 1)
      .attr("epsilon", 1e-8)
      .range(0)
      .attr("weight_decay", 0.01)
      .range(0)
      .decompose(adamw_decomposition);
}

}  // namespace tenon::optim
