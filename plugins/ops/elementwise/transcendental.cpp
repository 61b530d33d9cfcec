#include <cmath>
#include <numbers>

#include "rows.hpp"

namespace tenon::elementwise {
namespace {

using namespace sdk;

void sqrt_gradient(GradientContext& ctx) {
  ctx.set_gradient(0, ctx.upstream() / (2 * ctx.output()));
}

void exp_gradient(GradientContext& ctx) { ctx.set_gradient(0, ctx.upstream() * ctx.output()); }

void log_gradient(GradientContext& ctx) { ctx.set_gradient(0, ctx.upstream() / ctx.input(0)); }

void tanh_gradient(GradientContext& ctx) {
  ctx.set_gradient(0, ctx.upstream() * (1 - (ctx.output() * ctx.output())));
}

void erf_gradient(GradientContext& ctx) {
  const Value bell = ctx.call("exp", {-(ctx.input(0) * ctx.input(0))});
  ctx.set_gradient(0, ctx.upstream() * (2 * std::numbers::inv_sqrtpi * bell));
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

  unary(plugin, "tanh", same_shape, promote_to_float)
      .doc("Gives the hyperbolic tangent of each element.")
      .example("[0., 1.]", "[0., 0.7615942]")
      .gradient(tanh_gradient, {"result"})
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
      .elementwise<kFloats>([](auto x) { return std::sin(x); });

  unary(plugin, "cos", same_shape, promote_to_float)
      .doc("Gives the cosine of each element, which is in radians.")
      .example("[0., 1.]", "[1., 0.5403023]")
      .gradient(cos_gradient, {"x"})
      .elementwise<kFloats>([](auto x) { return std::cos(x); });
}

}  // namespace tenon::elementwise
