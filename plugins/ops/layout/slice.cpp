#include <cstdint>
#include <tenon/plugin.hpp>

#include "contents.hpp"
#include "slicing.hpp"

namespace tenon::layout {
namespace {

using namespace sdk;

/// A bound that is a symbol ends the hook.
void slice_contents(ShapeContext& ctx, const Slices<Dim>& slices, const Shape& sliced) {
  Slices<int64_t> known;
  for (const auto& [axis, start, stop, step] : slices) {
    known.push_back({axis, start.value(), stop.value(), step.value()});
  }

  const Extents shape = ctx.input(0).extents();
  const SliceWindow window = slice_window(shape, dense_strides(shape), known);
  view_contents(ctx, 0, sliced, window.strides, window.offset);
}

void slice_shape(ShapeContext& ctx) {
  const Shape x = ctx.input(0);

  // The rank stands even if the hook ends for want of the axes.
  ctx.set_output(0, Shape::filled(x.rank(), Dim::unknown()));
  const Slices<Dim> slices = read_slices(ctx, 1, x.rank());
  const Shape sliced = sliced_shape(x, slices);

  ctx.set_output(0, sliced);
  if (follows_contents(ctx)) {
    slice_contents(ctx, slices, sliced);
  }
}

void slice_view(ViewContext& ctx) {
  const TensorView x = ctx.input(0);
  const SliceWindow window = slice_window(x.shape(), x.strides(), read_slices(ctx, 1, x.rank()));
  ctx.set_view(0, window.strides, window.offset);
}

void slice_gradient(GradientContext& ctx) {
  const Value zeros = ctx.call("zeros_like", {ctx.input(0)});
  ctx.set_gradient(0, ctx.call("slice_update", {zeros, ctx.upstream(), ctx.input(1), ctx.input(2),
                                                ctx.input(3), ctx.input(4)}));
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("slice", slice_shape, same_dtype)
      .doc("Takes start:stop:step, as Python does, on the given axes or else the leading ones.")
      .example("[[1., 2., 3.], [4., 5., 6.]], [-1], [-9], [1], [-2]", "[[3., 1.], [6., 4.]]")
      .input("x")
      .contents_input("starts")
      .contents_input("stops")
      .contents_input("axes")
      .optional()
      .contents_input("steps")
      .optional()
      .output("sliced")
      .view(slice_view)
      .gradient(slice_gradient, {"starts", "stops", "axes", "steps"});
}

}  // namespace tenon::layout
