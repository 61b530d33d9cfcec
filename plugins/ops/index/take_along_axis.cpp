#include <cstdint>
#include <selection/gradient.hpp>
#include <tenon/plugin.hpp>

#include "gather.hpp"
#include "indices.hpp"

namespace tenon::indexing {
namespace {

using namespace sdk;

void take_along_axis_shape(ShapeContext& ctx) {
  constexpr const char* kRule = "'indices' must have the rank of 'x'";

  const Shape open = Shape::filled(ctx.input(ctx.has_rank(0) ? 0 : 1).rank(), Dim::unknown());
  const Shape x = ctx.has_rank(0) ? ctx.input(0) : ctx.unify_input(0, open, kRule);
  const Shape indices = ctx.has_rank(1) ? ctx.input(1) : ctx.unify_input(1, open, kRule);
  require(indices.rank() == x.rank(), kRule, "\nrank ", indices.rank(), " is not ", x.rank());

  const auto axis = ctx.attr<int64_t>("axis");
  const Shape taken = ctx.broadcast(x.with_size(axis, 1), indices);
  require_indexable(x.at(axis), taken.count());
  ctx.set_output(0, taken);
}

Picks take_along_axis_picks(const TensorContext& ctx) {
  const TensorView x = ctx.input(0);
  const TensorView indices = ctx.input(1);
  const Ints shape = ctx.output(0).shape();
  const int64_t axis = normalize_axis(ctx.attr<int64_t>("axis"), x.rank());

  const Extents strides = dense_strides(indices.shape());
  const TensorView places(DType::int64, indices.shape(), strides, nullptr);
  Picks picks{.first_indexed_axis = axis,
              .place_count = indices.count(),
              .x_strides = x.broadcast_strides(shape),
              .place_strides = places.broadcast_strides(shape)};
  picks.x_strides[axis] = 0;
  return picks;
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("take_along_axis", take_along_axis_shape, same_dtype)
      .doc("Picks one element along an axis for each index, and broadcasts on the other axes.")
      .example("[[1., 2., 3.], [4., 5., 6.]], [[2], [0]]", "[[3.], [4.]]")
      .input("x")
      .input("indices", kIndexDTypes)
      .output("taken")
      .attr("axis", -1)
      .gradient(selection::picking_gradient, {"indices"})
      .kernel<GatherKernel<take_along_axis_picks>>("cpu", {.strided = true});
}

}  // namespace tenon::indexing
