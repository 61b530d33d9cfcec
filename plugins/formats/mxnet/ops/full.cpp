#include <tenon/plugin.hpp>

namespace tenon::mxnet {
namespace {

using namespace sdk;

void full_shape(ShapeContext& ctx) { ctx.set_output(0, ctx.attr<Shape>("shape")); }

void full_dtype(DTypeContext& ctx) { ctx.set_outputs(ctx.attr<DType>("dtype")); }

void decompose_full(DecomposeContext& ctx) {
  const Value value = ctx.call("cast", {ctx.scalar(ctx.attr<double>("value"), DType::float64)},
                               {{"dtype", ctx.attr<DType>("dtype")}});
  ctx.set_output(0, ctx.call("full", {ctx.sizes(ctx.output().shape()), value}));
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("mxnet.full", full_shape, full_dtype)
      .doc("Repeats one number in a shape whose unknown sizes follow from how it is used.")
      .example("shape=[2], value=7.", "[7., 7.]")
      .output("filled")
      .required_attr<Shape>("shape")
      .attr("value", 0.0)
      .attr("dtype", DType::float32)
      .decompose(decompose_full);
}

}  // namespace tenon::mxnet
