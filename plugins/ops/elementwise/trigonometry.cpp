// The circular and hyperbolic functions beyond the sine, the cosine and tanh.

#include <cmath>
#include <numerics/precision.hpp>

#include "rows.hpp"

namespace tenon::elementwise {
namespace {

using namespace sdk;

/// The gradient of a function whose derivative at x is what `kSlope` gives.
template <Value (*kSlope)(const Builder&, Value)>
void gradient_by_slope(GradientContext& ctx) {
  ctx.set_gradient(0, ctx.upstream() * kSlope(ctx, numerics::widened(ctx.input(0))));
}

Value inverse_root(const Builder& builder, Value x) { return 1 / builder.call("sqrt", {x}); }

Value tan_slope(const Builder& builder, Value x) {
  return 1 / builder.call("square", {builder.call("cos", {x})});
}

Value arcsin_slope(const Builder& builder, Value x) {
  return inverse_root(builder, (1 - x) * (1 + x));
}
Value arccos_slope(const Builder& builder, Value x) { return -arcsin_slope(builder, x); }
Value arctan_slope(const Builder& /*builder*/, Value x) { return 1 / (1 + (x * x)); }
Value sinh_slope(const Builder& builder, Value x) { return builder.call("cosh", {x}); }
Value cosh_slope(const Builder& builder, Value x) { return builder.call("sinh", {x}); }
Value arctanh_slope(const Builder& /*builder*/, Value x) { return 1 / ((1 - x) * (1 + x)); }

// These two are near 1 / x for an x whose square overflows.
Value arcsinh_slope(const Builder& builder, Value x) {
  constexpr double kFar = 0x1p30;
  const Value near = numerics::clipped(x, -kFar, kFar);
  const Value stretch = numerics::clipped(builder.call("abs", {x}) / kFar, 1, INFINITY);
  return inverse_root(builder, (near * near) + 1) / stretch;
}

Value arccosh_slope(const Builder& builder, Value x) {
  return inverse_root(builder, x - 1) * inverse_root(builder, x + 1);
}

}  // namespace

TENON_REGISTER(plugin) {
  const auto function = [&](const char* name, Gradient gradient) -> OperatorBuilder& {
    return unary(plugin, name, same_shape, promote_to_float).gradient(gradient, {"x"});
  };

  function("tan", gradient_by_slope<tan_slope>)
      .doc("Gives the tangent of each element, which is in radians.")
      .example("[0., 0.7853982]", "[0., 1.]")
      .elementwise<DType::float64>([](double x) { return std::tan(x); });

  function("arcsin", gradient_by_slope<arcsin_slope>)
      .doc("Gives the angle from -pi/2 to pi/2 whose sine each element is.")
      .example("[0., 0.5]", "[0., 0.5235988]")
      .elementwise<DType::float64>([](double x) { return std::asin(x); });

  function("arccos", gradient_by_slope<arccos_slope>)
      .doc("Gives the angle from 0 to pi whose cosine each element is.")
      .example("[0., 0.5]", "[1.5707963, 1.0471976]")
      .elementwise<DType::float64>([](double x) { return std::acos(x); });

  function("arctan", gradient_by_slope<arctan_slope>)
      .doc("Gives the angle from -pi/2 to pi/2 whose tangent each element is.")
      .example("[0., 1.]", "[0., 0.7853982]")
      .elementwise<DType::float64>([](double x) { return std::atan(x); });

  function("sinh", gradient_by_slope<sinh_slope>)
      .doc("Gives the hyperbolic sine of each element.")
      .example("[0., 0.6931472]", "[0., 0.75]")
      .elementwise<DType::float64>([](double x) { return std::sinh(x); });

  function("cosh", gradient_by_slope<cosh_slope>)
      .doc("Gives the hyperbolic cosine of each element.")
      .example("[0., 0.6931472]", "[1., 1.25]")
      .elementwise<DType::float64>([](double x) { return std::cosh(x); });

  function("arcsinh", gradient_by_slope<arcsinh_slope>)
      .doc("Gives the number whose hyperbolic sine each element is.")
      .example("[0., 0.75]", "[0., 0.6931472]")
      .elementwise<DType::float64>([](double x) { return std::asinh(x); });

  function("arccosh", gradient_by_slope<arccosh_slope>)
      .doc("Gives the number from 0 on whose hyperbolic cosine each element is.")
      .example("[1.25, 2.125]", "[0.6931472, 1.3862944]")
      .elementwise<DType::float64>([](double x) { return std::acosh(x); });

  function("arctanh", gradient_by_slope<arctanh_slope>)
      .doc("Gives the number whose hyperbolic tangent each element is.")
      .example("[0., 0.6]", "[0., 0.6931472]")
      .elementwise<DType::float64>([](double x) { return std::atanh(x); });
}

}  // namespace tenon::elementwise
