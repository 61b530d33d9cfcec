#include <cstdint>
#include <tenon/plugin.hpp>

#include "contents.hpp"
#include "inputs.hpp"
#include "join.hpp"

namespace tenon::layout {
namespace {

using namespace sdk;

void concat_shape(ShapeContext& ctx) {
  int ranked = 0;
  while (ranked + 1 < ctx.input_count() && !ctx.has_rank(ranked)) {
    ++ranked;
  }
  Shape joined = ctx.input(ranked);
  const int64_t axis = normalize_axis(ctx.attr<int64_t>("axis"), joined.rank());

  joined[axis] = 0;
  for (int input = 0; input < ctx.input_count(); ++input) {
    const Shape item = input_of_rank(ctx, input, joined.rank(), "the items must have one rank");
    for (int64_t index = 0; index < joined.rank(); ++index) {
      joined[index] = index == axis ? joined[index] + item[index]
                                    : ctx.unify(joined[index], item[index],
                                                "the items may differ only on 'axis'", index);
    }
  }

  ctx.set_output(0, joined);
  join_contents(ctx, joined, axis);
}

void concat_gradient(GradientContext& ctx) {
  const auto axis = ctx.attr<int64_t>("axis");
  const int count = ctx.input_count();

  Values sizes;
  for (const Value item : ctx.inputs()) {
    sizes.push_back(ctx.call("take", {ctx.call("shape", {item}), ctx.scalar(axis, DType::int64)}));
  }

  const Values parts = ctx.add({.op = "split",
                                .inputs = {ctx.upstream(), ctx.call("stack", sizes)},
                                .arguments = {{"count", count}, {"axis", axis}},
                                .output_count = count});
  for (int item = 0; item < count; ++item) {
    ctx.set_gradient(item, parts[item]);
  }
}

void concat_cpu(KernelContext& ctx) { join_inputs(ctx, ctx.attr<int64_t>("axis")); }

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("concat", concat_shape, promote_inputs)
      .doc("Joins tensors along one of their axes.")
      .example("[[1.], [2.]], [[3., 4.], [5., 6.]], axis=1", "[[1., 3., 4.], [2., 5., 6.]]")
      .variadic_input("items")
      .output("joined")
      .attr("axis", 0)
      .trait(OperatorTrait::along_axis)
      .trait(OperatorTrait::joins)
      .gradient(concat_gradient)
      .kernel("cpu", concat_cpu, {.strided = true});
}

}  // namespace tenon::layout
