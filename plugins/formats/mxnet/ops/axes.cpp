// Operators that only a tensor's rank keeps from being one of Tenon's own.

#include <tenon/plugin.hpp>
#include <utility>

namespace tenon::mxnet {
namespace {

using namespace sdk;

Extents other_axes(const Attributes& call, int64_t rank) {
  AxisSet listed;
  for (const int64_t axis : call.attr<Ints>("axes")) {
    listed.insert(axis, rank);
  }

  Extents others;
  for (int64_t axis = 0; axis < rank; ++axis) {
    if (!listed.contains(axis)) {
      others.push_back(axis);
    }
  }
  return others;
}

void other_axes_shape(ShapeContext& ctx) {
  Shape axes;
  axes.append(other_axes(ctx, ctx.input(0).rank()));
  ctx.set_output(0, {axes.rank()});
  ctx.set_contents(0, axes);
}

void at_least_1d_shape(ShapeContext& ctx) {
  ctx.set_output(0, ctx.input(0).empty() ? Shape{1} : ctx.input(0));
}

void decompose_at_least_1d(DecomposeContext& ctx) {
  const Value x = ctx.input(0);
  ctx.set_output(0, x.rank() > 0 ? x : ctx.call("expand_dims", {x}, {{"axes", {0}}}));
}

/// Swaps two entries of a list that has one for each axis.
template <typename PerAxis>
PerAxis swapped(const Attributes& call, PerAxis items) {
  std::swap(items[normalize_axis(call.attr<int64_t>("first"), items.size())],
            items[normalize_axis(call.attr<int64_t>("second"), items.size())]);
  return items;
}

void decompose_swap_axes(DecomposeContext& ctx) {
  Extents order;
  while (order.size() < ctx.input(0).rank()) {
    order.push_back(order.size());
  }
  ctx.set_output(0, ctx.call("transpose", ctx.inputs(), {{"axes", Ints(swapped(ctx, order))}}));
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin
      .op("mxnet.other_axes", other_axes_shape,
          [](DTypeContext& ctx) { ctx.set_outputs(DType::int64); })
      .doc("Lists the axes of a tensor that are not among the given ones.")
      .example("[[[1.]]], axes=[1]", "[0, 2]")
      .shape_input("x")
      .output("others")
      .required_attr<Ints>("axes")
      .decompose([](DecomposeContext& ctx) {
        ctx.set_output(0, ctx.integers(other_axes(ctx, ctx.input(0).rank())));
      });

  plugin.op("mxnet.at_least_1d", at_least_1d_shape, same_dtype)
      .doc("Gives a scalar the shape (1,), and passes any other tensor on.")
      .example("4.", "[4.]")
      .input("x")
      .output("ranked")
      .decompose(decompose_at_least_1d);

  plugin
      .op(
          "mxnet.swap_axes",
          [](ShapeContext& ctx) { ctx.set_output(0, swapped(ctx, ctx.input(0))); }, same_dtype)
      .doc("Swaps two axes.")
      .example("[[1., 2.]], first=0, second=-1", "[[1.], [2.]]")
      .input("x")
      .output("swapped")
      .required_attr<int64_t>("first")
      .required_attr<int64_t>("second")
      .decompose(decompose_swap_axes);
}

}  // namespace tenon::mxnet
