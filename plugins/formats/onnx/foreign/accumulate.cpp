#include <cstdint>
#include <string_view>
#include <tenon/plugin.hpp>

namespace tenon::onnx_format {
namespace {

using namespace sdk;

void accumulate_shape(ShapeContext& ctx) {
  same_shape(ctx);
  require(!surely_different(ctx.input(1).count(), 1), "'axis' must have one element");
  normalize_axis(ctx.integers(1)[0].value(), ctx.input(0).rank());
}

/// Moves the elements `distance` places along an axis, and fills the gap with `fill`.
Value shifted(const Builder& builder, Value x, int64_t axis, int64_t distance, int fill) {
  const Value widths = builder.integers(Extents{distance, -distance});
  return builder.call(
      "onnx.pad", {x, widths, builder.scalar(fill, x.dtype()), builder.integers(Extents{axis})});
}

void accumulate_decomposition(DecomposeContext& ctx) {
  const int64_t axis = ctx.input(1).integers()[0];
  const bool adds = ctx.attr<std::string_view>("combine") == "add";
  const auto oriented = [&](Value value) {
    const Arguments backward = {
        {"starts", {-1}}, {"stops", {INT64_MIN}}, {"axes", {axis}}, {"steps", {-1}}};
    return ctx.attr<bool>("reverse") ? ctx.call("slice", {value}, backward) : value;
  };

  Value terms = oriented(ctx.input(0));
  if (ctx.attr<bool>("exclusive")) {
    terms = shifted(ctx, terms, axis, 1, adds ? 0 : 1);
  }
  const Value totals = ctx.call(adds ? "cumsum" : "cumprod", {terms}, {{"axis", axis}});
  ctx.set_output(0, ctx.call("cast", {oriented(totals)}, {{"dtype", ctx.output().dtype()}}));
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("onnx.accumulate", accumulate_shape, same_dtype)
      .doc("Gives running sums or products, from either end, with or without each own element.")
      .example("[1., 2., 3.], 0, reverse=true", "[6., 5., 3.]")
      .input("x", kNumbers)
      .contents_input("axis")
      .output("totals")
      .attr("combine", "add")
      .choices("add|multiply")
      .attr("exclusive", false)
      .attr("reverse", false)
      .decompose(accumulate_decomposition);
}

}  // namespace tenon::onnx_format
