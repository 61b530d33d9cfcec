// Operators that only a tensor's rank keeps from being one of Tenon's own.

#include <algorithm>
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

/// A list with 1s in front, up to a length.
template <typename PerAxis, typename Items>
PerAxis padded_in_front(const Items& items, int64_t length) {
  PerAxis padded;
  padded.resize(std::max<int64_t>(length - std::ssize(items), 0), 1);
  padded.append(items);
  return padded;
}

void tile_shape(ShapeContext& ctx) {
  const auto repeats = padded_in_front<Extents>(ctx.attr<Ints>("repeats"), ctx.input(0).rank());
  auto tiled = padded_in_front<Shape>(ctx.input(0), repeats.size());
  for (int64_t axis = 0; axis < tiled.rank(); ++axis) {
    tiled[axis] = tiled[axis] * repeats[axis];
  }
  ctx.set_output(0, tiled);
}

void decompose_tile(DecomposeContext& ctx) {
  const auto repeats = padded_in_front<Extents>(ctx.attr<Ints>("repeats"), ctx.input(0).rank());
  Extents added;
  while (ctx.input(0).rank() + added.size() < repeats.size()) {
    added.push_back(added.size());
  }
  const Value x = ctx.call("expand_dims", {ctx.input(0), ctx.integers(added)});
  ctx.set_output(0, ctx.call("tile", {x, ctx.integers(repeats)}));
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

  plugin.op("mxnet.tile", tile_shape, same_dtype)
      .doc("Repeats a whole tensor, with its axes and the repeats lined up at their ends.")
      .example("[1., 2.], repeats=[2, 1]", "[[1., 2.], [1., 2.]]")
      .input("x")
      .output("tiled")
      .required_attr<Ints>("repeats")
      .range(0)
      .decompose(decompose_tile);
}

}  // namespace tenon::mxnet
