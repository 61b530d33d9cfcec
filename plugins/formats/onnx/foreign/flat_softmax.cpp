#include <string>
#include <string_view>
#include <tenon/plugin.hpp>

namespace tenon::onnx_format {
namespace {

using namespace sdk;

void flat_softmax_shape(ShapeContext& ctx) {
  normalize_axis(ctx.attr<int64_t>("axis"), ctx.input(0).rank());
  same_shape(ctx);
}

void flat_softmax_decomposition(DecomposeContext& ctx) {
  const Value x = ctx.input(0);
  const std::string op(ctx.attr<std::string_view>("op"));
  const int64_t axis = normalize_axis(ctx.attr<int64_t>("axis"), x.rank());
  if (axis == x.rank() - 1) {
    ctx.set_output(0, ctx.call(op, {x}));
    return;
  }

  const Value rows = ctx.call("reshape", {x, ctx.call("onnx.flat_sizes", {x}, {{"axis", axis}})});
  ctx.set_output(0, ctx.call("reshape", {ctx.call(op, {rows}), ctx.call("shape", {x})}));
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("onnx.flat_softmax", flat_softmax_shape, same_dtype)
      .doc("Takes a softmax, or its logarithm, over all the axes from `axis` on.")
      .example("[[[1., 1.], [1., 1.]]]", "[[[0.25, 0.25], [0.25, 0.25]]]")
      .input("x", kFloats)
      .output("y")
      .attr("axis", 1)
      .attr("op", "softmax")
      .choices("softmax|log_softmax")
      .decompose(flat_softmax_decomposition);
}

}  // namespace tenon::onnx_format
