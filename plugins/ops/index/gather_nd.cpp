#include <cstdint>
#include <selection/gradient.hpp>
#include <tenon/plugin.hpp>

#include "gather.hpp"
#include "indices.hpp"

namespace tenon::indexing {
namespace {

using namespace sdk;

void gather_nd_shape(ShapeContext& ctx) {
  const Shape x = ctx.input(0);
  const Shape indices = ctx.input(1);
  const auto batch_axes = ctx.attr<int64_t>("batch_axes");
  require(batch_axes < indices.rank(), "'indices' needs a last axis, after the batch axes");
  require(batch_axes <= x.rank(), "'x' has fewer axes than 'batch_axes'");

  Shape gathered = indices.without_axis(-1);
  for (int64_t axis = 0; axis < batch_axes; ++axis) {
    gathered[axis] =
        ctx.unify(x[axis], gathered[axis], "'x' and 'indices' must have one batch shape", axis);
  }

  const int64_t depth = indices.back().value();
  require(depth <= x.rank() - batch_axes,
          "an index has more parts than 'x' has axes to take them\n", depth, " is more than ",
          x.rank() - batch_axes);
  for (const Dim size : x.slice(batch_axes, batch_axes + depth)) {
    require_indexable(size, gathered.count());
  }

  gathered.append(x.slice(batch_axes + depth, x.rank()));
  ctx.set_output(0, gathered);
}

Picks gather_nd_picks(const TensorContext& ctx) {
  const TensorView indices = ctx.input(1);
  const Ints places = indices.shape().first(indices.rank() - 1);
  const auto batch_axes = ctx.attr<int64_t>("batch_axes");

  Picks picks{.first_indexed_axis = batch_axes,
              .indexed_axis_count = indices.size(-1),
              .place_count = product(places),
              .x_strides = Extents(ctx.input(0).strides().first(batch_axes)),
              .place_strides = dense_strides(places)};
  picks.x_strides.resize(std::ssize(places), 0);
  return picks;
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("gather_nd", gather_nd_shape, same_dtype)
      .doc("Picks the parts whose coordinates, after the batch axes, are the rows of `indices`.")
      .example("[[1., 2.], [3., 4.]], [[1, 0], [0, 1]]", "[3., 2.]")
      .input("x")
      .input("indices", kIndexDTypes)
      .output("gathered")
      .attr("batch_axes", 0)
      .range(0)
      .gradient(selection::picking_gradient, {"indices"})
      .kernel<GatherKernel<gather_nd_picks>>("cpu", {.strided = true});
}

}  // namespace tenon::indexing
