#include <algorithm>
#include <cmath>
#include <numbers>
#include <numerics/precision.hpp>

#include "rows.hpp"
#include "wrapping.hpp"

namespace tenon::elementwise {
namespace {

using namespace sdk;
using numerics::clipped;
using numerics::widened;

/// The approximate GELU is x * sigmoid(kGeluLinear * x + kGeluCubic * x^3).
constexpr double kGeluLinear = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
constexpr double kGeluCubic = 0.044715 * kGeluLinear;

/// Beyond this, GELU's slope is 0 or 1 in every dtype.
constexpr double kGeluReach = 40;

double logistic(double x) {
  const double decay = std::exp(-std::abs(x));
  return (x < 0 ? decay : 1) / (1 + decay);
}

double softplus(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }

double gelu(double x, bool approximate, bool strict) {
  const double gate = approximate ? logistic(x * (kGeluLinear + (kGeluCubic * x * x)))
                                  : std::erfc(-x / std::numbers::sqrt2) / 2;
  return gate == 0 && !strict ? 0 : x * gate;
}

Value exact_gelu_slope(const Builder& builder, Value x) {
  constexpr double kPeakDensity = std::numbers::inv_sqrtpi / std::numbers::sqrt2;

  // To the left 1 + erf cancels, and GELU itself does not.
  const Value left = clipped(x, -kGeluReach, -1);
  const Value gate =
      builder.call("where", {builder.call("equal", {x, left}), builder.call("gelu", {left}) / left,
                             0.5 * (1 + builder.call("erf", {x / std::numbers::sqrt2}))});
  return gate + (x * (kPeakDensity * builder.call("exp", {-0.5 * (x * x)})));
}

Value approximate_gelu_slope(const Builder& builder, Value x) {
  const Value square = x * x;
  const Value argument = x * (kGeluLinear + (kGeluCubic * square));
  const Value gate = builder.call("sigmoid", {argument});
  return gate + (gate * builder.call("sigmoid", {-argument}) * x *
                 (kGeluLinear + (3 * kGeluCubic * square)));
}

void gelu_gradient(GradientContext& ctx) {
  const auto slope = ctx.attr<bool>("approximate") ? approximate_gelu_slope : exact_gelu_slope;
  const Value x = clipped(widened(ctx.input(0)), -kGeluReach, kGeluReach);
  ctx.set_gradient(0, ctx.upstream() * slope(ctx, x));
}

void relu_gradient(GradientContext& ctx) {
  const Value is_active = ctx.call("greater", {ctx.output(), number(ctx, 0)});
  ctx.set_gradient(0, only_where(ctx, is_active, ctx.upstream()));
}

/// The complement of the result is computed afresh, as 1 less the result would cancel.
void sigmoid_gradient(GradientContext& ctx) {
  ctx.set_gradient(0, ctx.upstream() * (ctx.output() * ctx.call("sigmoid", {-ctx.input(0)})));
}

void softplus_gradient(GradientContext& ctx) {
  ctx.set_gradient(0, ctx.upstream() * ctx.call("sigmoid", {widened(ctx.input(0))}));
}

void softplus_decomposition(DecomposeContext& ctx) {
  const Value x = widened(ctx.input(0));
  const Value tail = ctx.call("log1p", {ctx.call("exp", {-ctx.call("abs", {x})})});
  ctx.set_output(0, numerics::in_dtype(ctx.call("relu", {x}) + tail, ctx.output().dtype()));
}

}  // namespace

TENON_REGISTER(plugin) {
  unary(plugin, "relu", same_shape, same_dtype, kNumbers)
      .doc("Replaces negative elements with 0.")
      .example("[-1., 2.]", "[0., 2.]")
      .gradient(relu_gradient, {"result"})
      .elementwise<kScalarNumbers>([](auto x) { return is_negative(x) ? 0 : x; });

  unary(plugin, "sigmoid", same_shape, promote_to_float)
      .doc("Gives 1 / (1 + exp(-x)) for each element.")
      .example("[0., 2.]", "[0.5, 0.8807971]")
      .gradient(sigmoid_gradient, {"x", "result"})
      .elementwise<DType::float64>([](double x) { return logistic(x); });

  unary(plugin, "softplus", same_shape, promote_to_float)
      .doc("Gives log(1 + exp(x)) for each element.")
      .example("[0., 100.]", "[0.6931472, 100.]")
      .gradient(softplus_gradient, {"x"})
      .decompose(softplus_decomposition)
      .elementwise<DType::float64>([](double x) { return softplus(x); });

  unary(plugin, "gelu", same_shape, promote_to_float)
      .doc(
          "Multiplies each element by its normal distribution function, or by that function's "
          "approximation with tanh. Minus infinity gives 0, or with `strict` that product's NaN.")
      .attr("approximate", false)
      .since_revision(1)
      .attr("strict", false)
      .example("[-1., 0., 1.]", "[-0.15865526, 0., 0.8413448]")
      .gradient(gelu_gradient, {"x"})
      .elementwise_with<DType::float64>([](const Attributes& attributes) {
        return [approximate = attributes.attr<bool>(0), strict = attributes.attr<bool>(1)](
                   double x) { return gelu(x, approximate, strict); };
      });
}

}  // namespace tenon::elementwise
