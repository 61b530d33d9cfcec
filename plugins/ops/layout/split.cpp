#include <cstdint>
#include <tenon/plugin.hpp>

#include "contents.hpp"
#include "inputs.hpp"

namespace tenon::layout {
namespace {

using namespace sdk;

int64_t split_count(const Attributes& attributes) { return attributes.attr<int64_t>("count"); }

Dims checked_part_sizes(ShapeContext& ctx, Dim whole, int64_t axis) {
  ctx.unify_input(1, {split_count(ctx)}, "'sizes' must be a vector of 'count' numbers");
  const Dims sizes = sizes_input(ctx, 1, "sizes");

  Dim total = 0;
  for (const Dim size : sizes) {
    total = total + size;
  }
  ctx.unify(total, whole, "'sizes' must add up to the size of the axis", axis);
  return sizes;
}

Dim equal_part_size(Dim whole, int64_t count) {
  require(!whole.is_known() || whole.value() % count == 0,
          "the axis does not divide into equal parts\n", whole, " is no multiple of ", count);
  return floor_divide(whole, count);
}

void split_shape(ShapeContext& ctx) {
  const Shape x = ctx.input(0);
  const int64_t axis = normalize_axis(ctx.attr<int64_t>("axis"), x.rank());

  const Dims sizes = ctx.has_input(1) ? checked_part_sizes(ctx, x[axis], axis) : Dims();
  const Dim equal_size = sizes.empty() ? equal_part_size(x[axis], split_count(ctx)) : Dim(0);
  const auto size_of = [&](int part) { return sizes.empty() ? equal_size : sizes[part]; };
  for (int part = 0; part < ctx.output_count(); ++part) {
    ctx.set_output(part, x.with_size(axis, size_of(part)));
  }

  if (follows_contents(ctx)) {
    const Extents strides = dense_strides(x.extents());
    int64_t start = 0;
    for (int part = 0; part < ctx.output_count() && all_known(sizes); ++part) {
      view_contents(ctx, part, x.with_size(axis, size_of(part)), strides, start * strides[axis]);
      start += size_of(part).value();
    }
  }
}

void split_view(ViewContext& ctx) {
  const TensorView x = ctx.input(0);
  const auto axis = ctx.attr<int64_t>("axis");

  int64_t start = 0;
  for (int part = 0; part < ctx.output_count(); ++part) {
    const int64_t size = ctx.output(part).size(axis);
    ctx.set_view(part, x.strides(), size > 0 ? start * x.stride(axis) : 0);
    start += size;
  }
}

void split_gradient(GradientContext& ctx) {
  Values parts;
  for (int part = 0; part < ctx.output_count(); ++part) {
    parts.push_back(ctx.upstream(part));
  }
  ctx.set_gradient(0, ctx.call("concat", parts, {{"axis", ctx.attr<int64_t>("axis")}}));
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("split", split_shape, same_dtype)
      .doc("Cuts a tensor along an axis into `count` parts, of the given sizes or else equal.")
      .example("[1., 2., 3.], [1, 2], count=2", "[1.], [2., 3.]")
      .input("x")
      .contents_input("sizes")
      .optional()
      .variadic_output("parts", split_count)
      .required_attr<int64_t>("count")
      .range(1)
      .attr("axis", 0)
      .view(split_view)
      .gradient(split_gradient);
}

}  // namespace tenon::layout
