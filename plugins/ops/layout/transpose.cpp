#include "transpose.hpp"

#include "contents.hpp"
#include "inputs.hpp"

namespace tenon::layout {
namespace {

using namespace sdk;

void transpose_shape(ShapeContext& ctx) {
  const Shape x = ctx.has_attr("axes") ? input_of_rank(ctx, 0, std::ssize(ctx.attr<Ints>("axes")),
                                                       "'axes' must name each axis of 'x' once")
                                       : ctx.input(0);
  const Extents permutation = permutation_of(ctx, x.rank());
  const auto transposed = permuted<Shape>(x, permutation);

  ctx.set_output(0, transposed);
  if (follows_contents(ctx)) {
    view_contents(ctx, 0, transposed, permuted<Extents>(dense_strides(x.extents()), permutation));
  }
}

void transpose_view(ViewContext& ctx) {
  const TensorView x = ctx.input(0);
  ctx.set_view(0, permuted<Extents>(x.strides(), permutation_of(ctx, x.rank())));
}

void transpose_gradient(GradientContext& ctx) {
  if (!ctx.has_attr("axes")) {
    ctx.set_gradient(0, ctx.call("transpose", {ctx.upstream()}));
    return;
  }

  const Extents permutation = permutation_of(ctx, std::ssize(ctx.attr<Ints>("axes")));
  Extents inverse = permutation;
  for (int64_t axis = 0; axis < permutation.size(); ++axis) {
    inverse[permutation[axis]] = axis;
  }
  ctx.set_gradient(0, ctx.call("transpose", {ctx.upstream()}, {{"axes", inverse}}));
}

}  // namespace

Extents permutation_of(const Attributes& transpose, int64_t rank) {
  Extents permutation;
  if (!transpose.has_attr("axes")) {
    for (int64_t axis = rank - 1; axis >= 0; --axis) {
      permutation.push_back(axis);
    }
    return permutation;
  }

  AxisSet seen;
  for (const int64_t axis : transpose.attr<Ints>("axes")) {
    permutation.push_back(seen.insert(axis, rank));
  }
  return permutation;
}

TENON_REGISTER(plugin) {
  plugin.op("transpose", transpose_shape, same_dtype)
      .doc("Puts the axes in the given order, or else reverses them.")
      .example("[[1., 2., 3.], [4., 5., 6.]], axes=[1, 0]", "[[1., 4.], [2., 5.], [3., 6.]]")
      .input("x")
      .output("transposed")
      .optional_attr<Ints>("axes")
      .view(transpose_view)
      .gradient(transpose_gradient);
}

}  // namespace tenon::layout
