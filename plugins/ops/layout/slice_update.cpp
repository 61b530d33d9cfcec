#include <cstdint>
#include <tenon/plugin.hpp>

#include "slicing.hpp"

namespace tenon::layout {
namespace {

using namespace sdk;

void slice_update_shape(ShapeContext& ctx) {
  const Shape x = ctx.input(0);
  ctx.set_output(0, x);

  const Shape sliced = sliced_shape(x, read_slices(ctx, 2, x.rank()));
  ctx.unify_input(1, sliced, "'values' must have the shape of the slice");
}

void slice_update_dtype(DTypeContext& ctx) { ctx.set_output(0, ctx.promote(0, 2)); }

void slice_update_gradient(GradientContext& ctx) {
  const auto call_with_slices = [&ctx](const char* op, Values inputs) {
    for (const Value bound : ctx.inputs(2)) {
      inputs.push_back(bound);
    }
    return ctx.call(op, inputs);
  };

  if (ctx.wants(0)) {
    const Value zeros = ctx.call("zeros_like", {ctx.input(1)});
    ctx.set_gradient(0, call_with_slices("slice_update", {ctx.upstream(), zeros}));
  }
  if (ctx.wants(1)) {
    ctx.set_gradient(1, call_with_slices("slice", {ctx.upstream()}));
  }
}

void slice_update_cpu(KernelContext& ctx) {
  const TensorView values = ctx.input(1);
  const TensorView updated = ctx.output(0);
  copy_tensor(ctx.input(0), updated, ctx.threads());

  const SliceWindow window =
      slice_window(updated.shape(), updated.strides(), read_slices(ctx, 2, updated.rank()));
  std::byte* first = updated.data() + (window.offset * element_bytes(updated.dtype()));
  copy_tensor(values, {updated.dtype(), values.shape(), window.strides, first}, ctx.threads());
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("slice_update", slice_update_shape, slice_update_dtype)
      .doc("Copies a tensor, with other values in the part that `slice` would take.")
      .example("[1., 2., 3., 4.], [8., 9.], [1], [3]", "[1., 8., 9., 4.]")
      .input("x")
      .input("values")
      .contents_input("starts")
      .contents_input("stops")
      .contents_input("axes")
      .optional()
      .contents_input("steps")
      .optional()
      .output("updated")
      .gradient(slice_update_gradient, {"starts", "stops", "axes", "steps"})
      .kernel("cpu", slice_update_cpu, {.strided = true});
}

}  // namespace tenon::layout
