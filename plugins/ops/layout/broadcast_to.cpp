#include <cstdint>
#include <tenon/plugin.hpp>

#include "contents.hpp"
#include "inputs.hpp"

namespace tenon::layout {
namespace {

using namespace sdk;

void broadcast_to_shape(ShapeContext& ctx) {
  constexpr const char* kRule = "'x' does not broadcast to 'shape'";

  Shape target(sizes_input(ctx, 1, "shape"));
  ctx.set_output(0, target);

  const Shape x = ctx.input(0);
  const int64_t added = target.rank() - x.rank();
  require(added >= 0, kRule, "\nrank ", x.rank(), " is more than ", target.rank());
  for (int64_t axis = added; axis < target.rank(); ++axis) {
    const Dim size = x[axis - added];
    if (target[axis].is(1) || surely_different(size, 1)) {
      target[axis] = ctx.unify(size, target[axis], kRule, axis);
    }
  }

  ctx.set_output(0, target);
  if (follows_contents(ctx)) {
    const Extents sizes = x.extents();
    const Extents strides = dense_strides(sizes);
    const TensorView dense(DType::int64, sizes, strides, nullptr);
    view_contents(ctx, 0, target, dense.broadcast_strides(target.extents()));
  }
}

void broadcast_to_view(ViewContext& ctx) {
  ctx.set_view(0, ctx.input(0).broadcast_strides(ctx.output(0).shape()));
}

void broadcast_to_gradient(GradientContext& ctx) {
  ctx.set_gradient(0, ctx.call("sum_like", {ctx.upstream(), ctx.input(0)}));
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("broadcast_to", broadcast_to_shape, same_dtype)
      .doc("Repeats a tensor along new leading axes and those of size 1, to fill a shape.")
      .example("[1., 2.], [3, 2]", "[[1., 2.], [1., 2.], [1., 2.]]")
      .input("x")
      .contents_input("shape")
      .output("broadcast")
      .view(broadcast_to_view)
      .gradient(broadcast_to_gradient);
}

}  // namespace tenon::layout
