#include <cstdint>
#include <selection/gradient.hpp>
#include <string_view>
#include <tenon/plugin.hpp>

#include "extend.hpp"
#include "inputs.hpp"

namespace tenon::layout {
namespace {

using namespace sdk;

Border pad_border(const Attributes& attributes) {
  const auto mode = attributes.attr<std::string_view>("mode");
  if (mode == "edge") {
    return Border::edge;
  }
  if (mode == "reflect") {
    return Border::reflect;
  }
  return mode == "wrap" ? Border::wrap : Border::constant;
}

void pad_shape(ShapeContext& ctx) {
  constexpr const char* kRule = "'widths' must be a vector of two numbers for each axis of 'x'";

  if (ctx.has_input(2) && ctx.has_rank(2)) {
    require(ctx.input(2).empty(), "'value' must have rank 0");
  }
  Shape padded = ctx.has_rank(0) ? ctx.input(0)
                                 : input_of_rank(ctx, 0, ctx.input(1).count().value() / 2, kRule);
  ctx.unify_input(1, {2 * padded.rank()}, kRule);
  const Dims widths = sizes_input(ctx, 1, "widths");

  for (int64_t axis = 0; axis < padded.rank(); ++axis) {
    const Dim added = widths[axis] + widths[padded.rank() + axis];
    if (padded[axis].is(0) && surely_less(0, added)) {
      require(pad_border(ctx) == Border::constant, "only a constant can pad an empty axis");
    }
    padded[axis] = padded[axis] + added;
  }
  ctx.set_output(0, padded);
}

void pad_dtype(DTypeContext& ctx) {
  ctx.convert_input(2, ctx.input(0));
  ctx.set_output(0, ctx.input(0));
}

void pad_gradient(GradientContext& ctx) {
  if (pad_border(ctx) != Border::constant) {
    selection::picking_gradient(ctx);
    return;
  }

  const Value x = ctx.input(0);
  const Value widths = ctx.call("cast", {ctx.input(1)}, {{"dtype", DType::int64}});
  const Value starts = ctx.add(
      {.op = "split", .inputs = {widths}, .arguments = {{"count", 2}}, .output_count = 2})[0];
  const Value stops = starts + ctx.call("shape", {x});

  ctx.set_gradient(0, ctx.call("slice", {ctx.upstream(), starts, stops}));
  if (ctx.wants(2)) {
    const Value border =
        ctx.call("slice_update", {ctx.upstream(), ctx.call("zeros_like", {x}), starts, stops});
    ctx.set_gradient(2, ctx.call("sum", {border}));
  }
}

void pad_cpu(KernelContext& ctx) {
  Extents befores;
  for (int64_t axis = 0; axis < ctx.input(0).rank(); ++axis) {
    befores.push_back(ctx.input(1).item<int64_t>(axis));
  }
  extend_input(ctx, befores, pad_border(ctx), ctx.has_input(2) ? ctx.input(2).data() : nullptr);
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("pad", pad_shape, pad_dtype)
      .doc("Adds a border, whose widths are given before each axis and then after each.")
      .example("[[1., 2.]], [0, 1, 1, 0], 9.", "[[9., 1., 2.], [9., 9., 9.]]")
      .input("x")
      .contents_input("widths")
      .input("value")
      .optional()
      .output("padded")
      .attr("mode", "constant")
      .choices("constant|edge|reflect|wrap")
      .gradient(pad_gradient, {"widths"})
      .kernel("cpu", pad_cpu, {.strided = true});
}

}  // namespace tenon::layout
