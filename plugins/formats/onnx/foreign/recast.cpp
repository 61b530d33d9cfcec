// A compiled graph keeps every rounding of a `cast` of its own. The steps into and out of float32
// around a node's formula are this operator instead, so that they go wherever two of them meet.
#include <tenon/plugin.hpp>

namespace tenon::onnx_format {
namespace {

using namespace sdk;

void recast_dtype(DTypeContext& ctx) { ctx.set_outputs(ctx.attr<DType>("dtype")); }

void recast_decomposition(DecomposeContext& ctx) {
  ctx.set_output(0, ctx.call("cast", ctx.inputs(), ctx.arguments()));
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("onnx.recast", same_shape, recast_dtype)
      .doc("Converts between floats, for a formula that is computed in more digits than it takes.")
      .example("[1.5], dtype=float16", "float16([1.5])")
      .input("x", kFloats)
      .output("y")
      .required_attr<DType>("dtype")
      .decompose(recast_decomposition);
}

}  // namespace tenon::onnx_format
