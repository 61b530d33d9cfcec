#include <tenon/plugin.hpp>

namespace tenon::mxnet {
namespace {

using namespace sdk;

void where_shape(ShapeContext& ctx) {
  constexpr const char* kRule = "'condition' must have the shape of 'x', or one flag per row";

  const int ranked = ctx.has_rank(1) ? 1 : 2;
  Shape shape = ctx.unify_input(3 - ranked, ctx.input(ranked), "'x' and 'y' must have one shape");
  ctx.set_output(0, shape);

  if (ctx.input(0).rank() == 1 && shape.rank() > 1) {
    shape[0] = ctx.unify(ctx.input(0)[0], shape[0], kRule, 0);
  } else {
    shape = ctx.unify_input(0, shape, kRule);
  }
  ctx.set_output(0, shape);
}

void where_dtype(DTypeContext& ctx) {
  ctx.convert_input(0, DType::boolean);
  ctx.set_outputs(ctx.promote(1, 3));
}

void decompose_where(DecomposeContext& ctx) {
  Extents added;
  for (int64_t axis = ctx.input(0).rank(); axis < ctx.input(1).rank(); ++axis) {
    added.push_back(axis);
  }
  const Value flags = ctx.call("expand_dims", {ctx.input(0), ctx.integers(added)});
  ctx.set_output(0, ctx.call("where", {flags, ctx.input(1), ctx.input(2)}));
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("mxnet.where", where_shape, where_dtype)
      .doc("Picks from x where the condition is not 0, and else from y: by element, or by row.")
      .example("[1., 0.], [[1., 2.], [3., 4.]], [[5., 6.], [7., 8.]]", "[[1., 2.], [7., 8.]]")
      .input("condition")
      .input("x")
      .input("y")
      .output("picked")
      .decompose(decompose_where);
}

}  // namespace tenon::mxnet
