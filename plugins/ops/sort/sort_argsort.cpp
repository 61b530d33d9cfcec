#include <cstdint>
#include <tenon/plugin.hpp>

namespace tenon::sort {
namespace {

using namespace sdk;

void sorted_shape(ShapeContext& ctx) {
  const Shape x = ctx.input(0);
  normalize_axis(ctx.attr<int64_t>("axis"), x.rank());
  ctx.set_output(0, x);
}

void argsort_dtype(DTypeContext& ctx) { ctx.set_output(0, DType::int64); }

/// The values and indices of a `topk` that keeps the whole axis.
Values rank_all(const DecomposeContext& ctx) {
  const Value x = ctx.input(0);
  const auto axis = ctx.attr<int64_t>("axis");

  const Value size = ctx.call("take", {ctx.call("shape", {x}), ctx.scalar(axis, DType::int64)});
  return ctx.add({.op = "topk",
                  .inputs = {x, size},
                  .arguments = {{"axis", axis}, {"largest", ctx.attr<bool>("descending")}},
                  .output_count = 2});
}

void sort_decompose(DecomposeContext& ctx) { ctx.set_output(0, rank_all(ctx)[0]); }

void argsort_decompose(DecomposeContext& ctx) { ctx.set_output(0, rank_all(ctx)[1]); }

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("sort", sorted_shape, same_dtype)
      .doc("Sorts the elements along an axis, with NaN as the greatest.")
      .example("[3., 1., 2.]", "[1., 2., 3.]")
      .input("x")
      .output("sorted")
      .attr("axis", -1)
      .attr("descending", false)
      .decompose(sort_decompose);

  plugin.op("argsort", sorted_shape, argsort_dtype)
      .doc("Gives the indices that sort along an axis, and keep equal elements in their order.")
      .example("[3., 1., 3.], descending=true", "[0, 2, 1]")
      .input("x")
      .output("indices")
      .attr("axis", -1)
      .attr("descending", false)
      .decompose(argsort_decompose);
}

}  // namespace tenon::sort
