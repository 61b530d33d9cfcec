#include <cmath>
#include <numbers>

#include "rows.hpp"
#include "wrapping.hpp"

namespace tenon::elementwise {
namespace {

using namespace sdk;

/// The approximate GELU is x * sigmoid(kGeluLinear * x + kGeluCubic * x^3).
constexpr double kGeluLinear = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
constexpr double kGeluCubic = 0.044715 * kGeluLinear;

double logistic(double x) { return 1 / (1 + std::exp(-x)); }

double gelu(double x, bool approximate, bool strict) {
  const double gate = approximate ? logistic(x * (kGeluLinear + (kGeluCubic * x * x)))
                                  : std::erfc(-x / std::numbers::sqrt2) / 2;
  return gate == 0 && !strict ? 0 : x * gate;
}

Value exact_gelu_slope(const Builder& builder, Value x) {
  constexpr double kPeakDensity = std::numbers::inv_sqrtpi / std::numbers::sqrt2;
  const Value gate = 0.5 * (1 + builder.call("erf", {x / std::numbers::sqrt2}));
  return gate + (x * (kPeakDensity * builder.call("exp", {-0.5 * (x * x)})));
}

Value approximate_gelu_slope(const Builder& builder, Value x) {
  const Value square = x * x;
  const Value gate = builder.call("sigmoid", {x * (kGeluLinear + (kGeluCubic * square))});
  return gate + (gate * (1 - gate) * x * (kGeluLinear + (3 * kGeluCubic * square)));
}

void gelu_gradient(GradientContext& ctx) {
  const auto slope = ctx.attr<bool>("approximate") ? approximate_gelu_slope : exact_gelu_slope;
  ctx.set_gradient(0, ctx.upstream() * slope(ctx, ctx.input(0)));
}

void relu_gradient(GradientContext& ctx) {
  const Value is_active = ctx.call("greater", {ctx.output(), number(ctx, 0)});
  ctx.set_gradient(0, only_where(ctx, is_active, ctx.upstream()));
}

void sigmoid_gradient(GradientContext& ctx) {
  ctx.set_gradient(0, ctx.upstream() * (ctx.output() * (1 - ctx.output())));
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
      .gradient(sigmoid_gradient, {"result"})
      .elementwise<DType::float64>([](double x) { return logistic(x); });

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
