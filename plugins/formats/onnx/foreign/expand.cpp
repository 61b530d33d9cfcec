#include <tenon/plugin.hpp>
#include <vector>

namespace tenon::onnx_format {
namespace {

using namespace sdk;

void expand_shape(ShapeContext& ctx) {
  require(ctx.input(1).rank() <= 1, "'shape' must be a vector");
  const Shape sizes(ctx.integers(1));
  for (const Dim size : sizes) {
    require(!surely_less(size, 0), "'shape' may hold no negative number\nit holds ", size);
  }

  const Shape x = ctx.input(0);
  const Shape expanded = ctx.broadcast(x, sizes);
  ctx.set_output(0, expanded);

  // Exporters build lists of sizes by repeating one number.
  if (ctx.tracks_contents() && ctx.has_contents(0) && x.count().is(1) &&
      expanded.count().value() <= TENON_MAX_TRACKED_ELEMENTS) {
    ctx.set_contents(0, std::vector<Dim>(expanded.count().value(), ctx.integers(0)[0]));
  }
}

void expand_decomposition(DecomposeContext& ctx) {
  ctx.set_output(0, ctx.call("broadcast_to", {ctx.input(0), ctx.sizes(ctx.output().shape())}));
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("onnx.expand", expand_shape, same_dtype)
      .doc("Broadcasts a tensor and a shape against each other.")
      .example("[[1.], [2.]], [1, 2]", "[[1., 1.], [2., 2.]]")
      .input("x")
      .contents_input("shape")
      .output("expanded")
      .decompose(expand_decomposition);
}

}  // namespace tenon::onnx_format
