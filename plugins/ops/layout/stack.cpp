#include <cstdint>
#include <tenon/plugin.hpp>

#include "contents.hpp"
#include "join.hpp"

namespace tenon::layout {
namespace {

using namespace sdk;

void stack_shape(ShapeContext& ctx) {
  const auto axis = ctx.attr<int64_t>("axis");

  // An equality, not a check: what is known of any item is learnt for all the others.
  const Shape item = ctx.unify_inputs("the items must have one shape");
  const Shape stacked = item.with_axis(axis, ctx.input_count());

  ctx.set_output(0, stacked);
  join_contents(ctx, stacked, axis);
}

/// Each item gets its own layer of the gradient, as a view.
void stack_gradient(GradientContext& ctx) {
  const auto axis = ctx.attr<int64_t>("axis");
  const int count = ctx.input_count();

  const Values layers = ctx.add({.op = "split",
                                 .inputs = {ctx.upstream()},
                                 .arguments = {{"count", count}, {"axis", axis}},
                                 .output_count = count});
  for (int item = 0; item < count; ++item) {
    ctx.set_gradient(item, ctx.call("squeeze", {layers[item]}, {{"axes", {axis}}}));
  }
}

void stack_cpu(KernelContext& ctx) { join_inputs(ctx, ctx.attr<int64_t>("axis")); }

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("stack", stack_shape, promote_inputs)
      .doc("Joins tensors of one shape along a new axis.")
      .example("[1., 2.], [3., 4.], axis=1", "[[1., 3.], [2., 4.]]")
      .variadic_input("items")
      .output("stacked")
      .attr("axis", 0)
      .gradient(stack_gradient)
      .kernel("cpu", stack_cpu, {.strided = true});
}

}  // namespace tenon::layout
