#include <cstdint>
#include <tenon/plugin.hpp>

#include "hooks.hpp"

namespace tenon::reduce {
namespace {

using namespace sdk;

void sum_like_shape(ShapeContext& ctx) {
  constexpr const char* kRule = "'like' must broadcast to the shape of 'x'";

  const Shape like = ctx.input(1);
  ctx.set_output(0, like);

  const Shape x = ctx.input(0);
  const int64_t added = x.rank() - like.rank();
  require(added >= 0, kRule, "\nrank ", like.rank(), " is more than ", x.rank());
  for (int64_t axis = added; axis < x.rank(); ++axis) {
    if (x[axis].is(1) || surely_different(like[axis - added], 1)) {
      ctx.unify(like[axis - added], x[axis], kRule, axis);
    }
  }
}

/// It declines while a symbol leaves open whether an axis was broadcast.
void sum_like_decompose(DecomposeContext& ctx) {
  const Shape x = ctx.input(0).shape();
  const Shape like = ctx.input(1).shape();
  const int64_t added = x.rank() - like.rank();

  Extents leading;
  Extents summed;
  for (int64_t axis = 0; axis < added; ++axis) {
    leading.push_back(axis);
    summed.push_back(axis);
  }
  for (int64_t axis = added; axis < x.rank(); ++axis) {
    const Dim size = like[axis - added];
    if (!surely_equal(size, x[axis]) && !surely_different(size, 1) && size.value() == 1) {
      summed.push_back(axis);
    }
  }

  Value total = ctx.input(0);
  if (!summed.empty()) {
    total = ctx.call("sum", {total}, {{"axes", summed}, {"keepdims", true}});
  }
  ctx.set_output(0, leading.empty() ? total : ctx.call("squeeze", {total}, {{"axes", leading}}));
}

void sum_like_gradient(GradientContext& ctx) {
  ctx.set_gradient(0,
                   ctx.call("broadcast_to", {ctx.upstream(), ctx.call("shape", {ctx.input(0)})}));
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("sum_like", sum_like_shape, widen_integers)
      .doc("Sums over the axes along which `like` would be broadcast to the shape of `x`.")
      .example("[[1., 2.], [3., 4.]], [0., 0.]", "[4., 6.]")
      .input("x")
      .shape_input("like")
      .output("total")
      .gradient(sum_like_gradient)
      .decompose(sum_like_decompose);
}

}  // namespace tenon::reduce
