#include <cmath>
#include <numbers>
#include <numerics/precision.hpp>

#include "rows.hpp"

namespace tenon::elementwise {
namespace {

using namespace sdk;
using namespace numerics;

void sqrt_gradient(GradientContext& ctx) {
  ctx.set_gradient(0, ctx.upstream() / (2 * ctx.output()));
}

void exp_gradient(GradientContext& ctx) { ctx.set_gradient(0, ctx.upstream() * ctx.output()); }

void log_gradient(GradientContext& ctx) { ctx.set_gradient(0, ctx.upstream() / ctx.input(0)); }

void expm1_gradient(GradientContext& ctx) {
  ctx.set_gradient(0, ctx.upstream() * ctx.call("exp", {widened(ctx.input(0))}));
}

/// Near 0 it follows from the hyperbolic tangent of half of x, which does not cancel.
void expm1_decomposition(DecomposeContext& ctx) {
  const Value x = widened(ctx.input(0));
  const Value near = clipped(x, -1, 1);
  const Value tangent = ctx.call("tanh", {0.5 * near});
  const Value result = ctx.call("where", {ctx.call("equal", {x, near}), 2 * tangent / (1 - tangent),
                                          ctx.call("exp", {x}) - 1});
  ctx.set_output(0, in_dtype(result, ctx.output().dtype()));
}

void log1p_gradient(GradientContext& ctx) {
  ctx.set_gradient(0, ctx.upstream() / (1 + widened(ctx.input(0))));
}

/// Near 0, what the sum rounds away is put back, times the logarithm's slope.
void log1p_decomposition(DecomposeContext& ctx) {
  const Value x = widened(ctx.input(0));
  const Value near = clipped(x, -0.5, 1);
  const Value sum = 1 + near;
  const Value result = ctx.call("log", {1 + x}) + ((near - (sum - 1)) / sum);
  ctx.set_output(0, in_dtype(result, ctx.output().dtype()));
}

/// The slope is 4 sigmoid(2x) sigmoid(-2x), where 1 less the square of the result would cancel.
void tanh_gradient(GradientContext& ctx) {
  const Value twice = 2 * widened(ctx.input(0));
  const Value slope = 4 * ctx.call("sigmoid", {twice}) * ctx.call("sigmoid", {-twice});
  ctx.set_gradient(0, ctx.upstream() * slope);
}

void erf_gradient(GradientContext& ctx) {
  const Value x = widened(ctx.input(0));
  ctx.set_gradient(0,
                   ctx.upstream() * (2 * std::numbers::inv_sqrtpi * ctx.call("exp", {-(x * x)})));
}

void sin_gradient(GradientContext& ctx) {
  ctx.set_gradient(0, ctx.upstream() * ctx.call("cos", {ctx.input(0)}));
}

void cos_gradient(GradientContext& ctx) {
  ctx.set_gradient(0, -(ctx.upstream() * ctx.call("sin", {ctx.input(0)})));
}

}  // namespace

TENON_REGISTER(plugin) {
  unary(plugin, "sqrt", same_shape, promote_to_float)
      .doc("Gives the square root of each element.")
      .example("[4., 2.25]", "[2., 1.5]")
      .gradient(sqrt_gradient, {"result"})
      .elementwise<DType::float64>([](double x) { return std::sqrt(x); });

  unary(plugin, "exp", same_shape, promote_to_float)
      .doc("Raises e to the power of each element.")
      .example("[0., 1.]", "[1., 2.7182817]")
      .gradient(exp_gradient, {"result"})
      .elementwise<DType::float64>([](double x) { return std::exp(x); });

  unary(plugin, "log", same_shape, promote_to_float)
      .doc("Gives the natural logarithm of each element.")
      .example("[1., 2.]", "[0., 0.6931472]")
      .gradient(log_gradient, {"x"})
      .elementwise<DType::float64>([](double x) { return std::log(x); });

  unary(plugin, "expm1", same_shape, promote_to_float)
      .doc("Gives exp(x) - 1 for each element, with all its digits near 0.")
      .example("[1e-10, 1.]", "[1e-10, 1.7182817]")
      .gradient(expm1_gradient, {"x"})
      .decompose(expm1_decomposition)
      .elementwise<DType::float64>([](double x) { return std::expm1(x); });

  unary(plugin, "log1p", same_shape, promote_to_float)
      .doc("Gives log(1 + x) for each element, with all its digits near 0.")
      .example("[1e-10, 1.]", "[1e-10, 0.6931472]")
      .gradient(log1p_gradient, {"x"})
      .decompose(log1p_decomposition)
      .elementwise<DType::float64>([](double x) { return std::log1p(x); });

  unary(plugin, "tanh", same_shape, promote_to_float)
      .doc("Gives the hyperbolic tangent of each element.")
      .example("[0., 1.]", "[0., 0.7615942]")
      .gradient(tanh_gradient, {"x"})
      .elementwise<DType::float64>([](double x) { return std::tanh(x); });

  unary(plugin, "erf", same_shape, promote_to_float)
      .doc("Gives the error function of each element.")
      .example("[0., 1.]", "[0., 0.8427008]")
      .gradient(erf_gradient, {"x"})
      .elementwise<DType::float64>([](double x) { return std::erf(x); });

  unary(plugin, "sin", same_shape, promote_to_float)
      .doc("Gives the sine of each element, which is in radians.")
      .example("[0., 1.]", "[0., 0.841471]")
      .gradient(sin_gradient, {"x"})
      .elementwise<DType::float64>([](double x) { return std::sin(x); });

  unary(plugin, "cos", same_shape, promote_to_float)
      .doc("Gives the cosine of each element, which is in radians.")
      .example("[0., 1.]", "[1., 0.5403023]")
      .gradient(cos_gradient, {"x"})
      .elementwise<DType::float64>([](double x) { return std::cos(x); });
}

}  // namespace tenon::elementwise
