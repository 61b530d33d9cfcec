#include <cmath>
#include <tenon/plugin.hpp>

using namespace tenon::sdk;

static void softsign_gradient(GradientContext& ctx) {
  const Value denominator = 1 + ctx.call("abs", {ctx.input(0)});
  ctx.set_gradient(0, ctx.upstream() / (denominator * denominator));
}

TENON_PLUGIN(my_plugin, "0.1.0", plugin, TENON_USES("elementwise")) {
  plugin.op("my_plugin.softsign", same_shape, same_dtype)
      .doc("Computes x / (1 + |x|).")
      .example("[-3., 0., 1.]", "[-0.75, 0., 0.5]")
      .input("x", kFloats)
      .output("y")
      .gradient(softsign_gradient, {"x"})
      .elementwise([](auto x) { return x / (1 + std::abs(x)); });
}
