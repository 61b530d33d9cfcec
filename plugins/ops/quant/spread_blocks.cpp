#include <algorithm>

#include "operands.hpp"

namespace tenon::quant {
namespace {

void spread_blocks_shape(ShapeContext& ctx) {
  const Shape like = ctx.input(1);
  const auto axis = ctx.attr<int64_t>("axis");
  const Dim blocks = ceil_divide(like.at(axis), ctx.attr<int64_t>("block_size"));
  ctx.unify_input(0, like.with_size(axis, blocks),
                  "there must be one scale or zero point for each block");
  ctx.set_output(0, like);
}

void spread_blocks_decomposition(DecomposeContext& ctx) {
  const auto axis = ctx.attr<int64_t>("axis");
  const auto number = [&](int64_t value) { return ctx.scalar(value, DType::int64); };
  const Value length = in_shape(ctx.sizes({ctx.output().shape().at(axis)}), {});
  const Value places = ctx.call("arange", {number(0), length, number(1)});
  const Value blocks = ctx.call("floor_divide", {places, number(ctx.attr<int64_t>("block_size"))});
  ctx.set_output(0, ctx.call("take", {ctx.input(0), blocks}, {{"axis", axis}}));
}

void spread_blocks_cpu(KernelContext& ctx) {
  const TensorView x = ctx.input(0);
  const TensorView y = ctx.output(0);
  const int64_t axis = normalize_axis(ctx.attr<int64_t>("axis"), y.rank());
  const auto block_size = ctx.attr<int64_t>("block_size");
  const int64_t bytes = y.count(axis + 1, y.rank()) * element_bytes(y.dtype());

  std::byte* target = y.data();
  for (int64_t outer = 0; outer < y.count(0, axis); ++outer) {
    const std::byte* blocks = x.data() + (outer * x.size(axis) * bytes);
    for (int64_t place = 0; place < y.size(axis); ++place) {
      target = std::copy_n(blocks + (place / block_size * bytes), bytes, target);
    }
  }
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("spread_blocks", spread_blocks_shape, same_dtype)
      .doc(
          "Repeats each scale or zero point over its block of one axis of `like`, of which the "
          "last may be short.")
      .example("[1., 2.], [0., 0., 0.], block_size=2", "[1., 1., 2.]")
      .input("x")
      .shape_input("like")
      .output("spread")
      .attr("axis", -1)
      .required_attr<int64_t>("block_size")
      .range(1)
      .decompose(spread_blocks_decomposition)
      .kernel("cpu", spread_blocks_cpu);
}

}  // namespace tenon::quant
