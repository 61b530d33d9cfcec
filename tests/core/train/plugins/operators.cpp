// Operators that lack a gradient hook, or have an odd one.

#include <algorithm>
#include <atomic>
#include <csignal>
#include <tenon/plugin.hpp>
#include <tuple>

using namespace tenon::sdk;

namespace {

void scaled_square(DecomposeContext& ctx) {
  ctx.set_output(0, ctx.input(0) * ctx.input(0) * ctx.input(1));
}

void total_as_gradient(GradientContext& ctx) {
  ctx.set_gradient(0, ctx.call("sum", {ctx.upstream()}));
}

void interrupt_and_pass_on(GradientContext& ctx) {
  ctx.set_gradient(0, ctx.upstream());
  std::ignore = std::raise(SIGINT);
}

void tick(KernelContext& ctx) {
  static std::atomic<int> calls = 0;
  std::ranges::fill(ctx.output(0).elements<float>(), static_cast<float>(++calls));
}

}  // namespace

TENON_PLUGIN(train_operators, "1.0.0", plugin) {
  plugin.op("test.opaque", same_shape, same_dtype)
      .doc("Doubles each element, and has no gradient.")
      .example("[1.]", "[2.]")
      .input("x")
      .output("y")
      .elementwise<DType::float32>([](float x) { return 2 * x; });

  plugin.op("test.scaled_square", broadcast_inputs, promote_inputs)
      .doc("Gives x * x * scale, by a decomposition.")
      .example("[3.], [2.]", "[18.]")
      .input("x")
      .input("scale")
      .output("y")
      .decompose(scaled_square);

  plugin.op("test.misshapen", same_shape, same_dtype)
      .doc("Copies a tensor, and has a gradient of rank 0.")
      .example("[1.]", "[1.]")
      .input("x")
      .output("y")
      .gradient(total_as_gradient)
      .elementwise<DType::float32>([](float x) { return x; });

  plugin.op("test.tick", same_shape, same_dtype)
      .doc("Gives how often it has been called.")
      .input("x", DType::float32)
      .output("calls")
      .side_effects()
      .kernel("cpu", tick);

  plugin.op("test.interrupting", same_shape, same_dtype)
      .doc("Copies a tensor, and presses Ctrl-C in its gradient.")
      .example("[1.]", "[1.]")
      .input("x")
      .output("y")
      .gradient(interrupt_and_pass_on)
      .elementwise<DType::float32>([](float x) { return x; });
}
