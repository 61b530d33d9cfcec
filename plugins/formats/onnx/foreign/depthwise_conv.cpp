#include <tenon/plugin.hpp>

namespace tenon::onnx_format {
namespace {

using namespace sdk;

void depthwise_conv_shape(ShapeContext& ctx) {
  const Shape x = ctx.input(0);
  require(x.rank() == 3, "'x' must have the axes (batch, channels, length)");

  const Dim taps = ctx.input(1).at(-1);
  ctx.unify_input(1, {x[1], 1, taps}, "'weight' must have the shape (channels, 1, taps)");
  if (ctx.has_input(2)) {
    ctx.unify_input(2, {x[1]}, "'bias' must have one element per channel");
  }

  const Dim length = x[2] - taps + 1;
  require(!surely_less(taps, 1) && !surely_less(length, 0), "the filters must fit in 'x'");
  ctx.set_output(0, x.with_size(2, length));
}

void depthwise_conv_decomposition(DecomposeContext& ctx) {
  if (ctx.output().shape().count().is(0)) {
    ctx.set_output(
        0, ctx.call("zeros", {ctx.sizes(ctx.output().shape())}, {{"dtype", ctx.output().dtype()}}));
    return;
  }

  const int64_t channels = ctx.input(0).shape()[1].value();
  ctx.set_output(0, ctx.call("conv", ctx.inputs(), {{"groups", channels}}));
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("onnx.depthwise_conv", depthwise_conv_shape, promote_inputs)
      .doc("Slides one filter along each channel of a batch of sequences.")
      .example("[[[1., 2., 3.]]], [[[1., 10.]]]", "[[[21., 32.]]]")
      .input("x", kFloats)
      .input("weight", kFloats)
      .input("bias", kFloats)
      .optional()
      .output("y")
      .decompose(depthwise_conv_decomposition);
}

}  // namespace tenon::onnx_format
