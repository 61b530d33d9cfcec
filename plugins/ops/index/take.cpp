#include <cstdint>
#include <tenon/plugin.hpp>
#include <vector>

#include "gather.hpp"
#include "indices.hpp"

namespace tenon::indexing {
namespace {

using namespace sdk;

/// Picks from the elements that inference follows, as `shape(x)[0]` does.
void take_contents(ShapeContext& ctx, const Shape& x, int64_t axis) {
  const Dims elements = ctx.integers(0);
  const int64_t outer = x.slice(0, axis).count().value();
  const int64_t size = x[axis].value();
  const int64_t inner = x.slice(axis + 1, x.rank()).count().value();

  std::vector<Dim> taken;
  for (int64_t row = 0; row < outer; ++row) {
    for (const Dim index : ctx.integers(1)) {
      const Dims part =
          elements.subspan(((row * size) + normalize_index(index.value(), size)) * inner, inner);
      taken.insert(taken.end(), part.begin(), part.end());
    }
  }
  ctx.set_contents(0, taken);
}

void take_shape(ShapeContext& ctx) {
  const Shape x = ctx.input(0);
  const int64_t axis = normalize_axis(ctx.attr<int64_t>("axis"), x.rank());
  const Shape taken = taken_shape(x, ctx.input(1), axis);
  ctx.set_output(0, taken);

  if (ctx.tracks_contents() && ctx.has_contents(0) && !kFloats.contains(ctx.input_dtype(0)) &&
      surely_less(0, taken.count()) && surely_less(taken.count(), TENON_MAX_TRACKED_ELEMENTS + 1)) {
    take_contents(ctx, x, axis);
  }
}

void take_gradient(GradientContext& ctx) {
  const Value zeros = ctx.call("zeros_like", {ctx.input(0)});
  ctx.set_gradient(0,
                   ctx.call("scatter_add", {zeros, ctx.input(1), ctx.upstream()}, ctx.arguments()));
}

Picks take_picks(const TensorContext& ctx) {
  const TensorView x = ctx.input(0);
  const TensorView indices = ctx.input(1);
  const int64_t axis = normalize_axis(ctx.attr<int64_t>("axis"), x.rank());

  Picks picks{.first_indexed_axis = axis, .place_count = indices.count()};
  picks.x_strides.append(x.strides().first(axis));
  picks.x_strides.resize(axis + indices.rank(), 0);
  picks.place_strides.resize(axis, 0);
  picks.place_strides.append(dense_strides(indices.shape()));
  return picks;
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("take", take_shape, same_dtype)
      .doc("Picks the parts at the given indices of an axis, which the indices' axes replace.")
      .example("[[1., 2.], [3., 4.], [5., 6.]], [-1, 0]", "[[5., 6.], [1., 2.]]")
      .input("x")
      .input("indices", kIndexDTypes)
      .output("taken")
      .attr("axis", 0)
      .gradient(take_gradient, {"indices"})
      .kernel<GatherKernel<take_picks>>("cpu", {.strided = true});
}

}  // namespace tenon::indexing
