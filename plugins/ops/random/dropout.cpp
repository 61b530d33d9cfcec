#include <numerics/precision.hpp>
#include <tenon/plugin.hpp>

namespace tenon::random {
namespace {

using namespace sdk;

void dropout_shape(ShapeContext& ctx) {
  ctx.unify_input(1, Shape{}, "'key' must have rank 0");
  ctx.unify_input(2, Shape{}, "'counter' must have rank 0");
  same_shape(ctx);
}

void dropout_decomposition(DecomposeContext& ctx) {
  const auto rate = ctx.attr<double>("rate");
  const Value x = ctx.input(0);
  const Value drawn =
      ctx.call("random_uniform", {ctx.call("shape", {x}), ctx.input(1), ctx.input(2)});
  const Value is_dropped = ctx.call("less", {drawn, ctx.scalar(rate, DType::float32)});
  const Value scaled =
      rate < 1 ? numerics::in_dtype(numerics::widened(x) * (1 / (1 - rate)), x.dtype()) : x;
  ctx.set_output(0, ctx.call("where", {is_dropped, ctx.scalar(0, x.dtype()), scaled}));
}

/// The mask is drawn again, so that no tensor has to be saved.
void dropout_gradient(GradientContext& ctx) {
  ctx.set_gradient(
      0, ctx.call("dropout", {ctx.upstream(), ctx.input(1), ctx.input(2)}, ctx.arguments()));
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("dropout", dropout_shape, same_dtype)
      .doc("Zeroes each element with probability `rate`, and scales the rest to keep the mean.")
      .example("[1., 2., 3.], 7, 0", "[2., 0., 6.]")
      .input("x", kFloats)
      .input("key", kIntegers)
      .input("counter", kIntegers)
      .output("thinned")
      .attr("rate", 0.5)
      .range(0, 1)
      .gradient(dropout_gradient, {"key", "counter"})
      .decompose(dropout_decomposition);
}

}  // namespace tenon::random
