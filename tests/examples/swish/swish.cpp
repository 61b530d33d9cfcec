#include <cmath>
#include <tenon/plugin.hpp>

using namespace tenon::sdk;

static void swish_gradient(GradientContext& ctx) {
  const Value x = ctx.input(0);
  const Value beta = ctx.input(1);
  const Value gate = ctx.call("sigmoid", {beta * x});
  const Value slope = x * gate * (1 - gate);
  ctx.set_gradient(0, ctx.upstream() * (gate + beta * slope));
  ctx.set_gradient(1, ctx.upstream() * x * slope);
}

TENON_PLUGIN(gates, "1.0.0", plugin, TENON_USES("elementwise")) {
  plugin.op("gates.swish", broadcast_inputs, promote_inputs)
      .doc("Computes x * sigmoid(beta * x).")
      .example("[2., -4.], 0.", "[1., -2.]")
      .input("x", kFloats)
      .input("beta", kFloats)
      .output("y")
      .gradient(swish_gradient, {"x", "beta"})
      .elementwise([](auto x, auto beta) { return x / (1 + std::exp(-beta * x)); });
}
