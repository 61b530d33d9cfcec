#include <cstdint>
#include <tenon/plugin.hpp>
#include <vector>

#include "foreign/sliding_axis.hpp"

namespace tenon::onnx_format {
namespace {

enum DeformInput : uint8_t { kDeformX, kDeformWeight, kDeformOffsets, kDeformBias, kDeformMask };

/// Each axis doubles the number of elements that one sample blends.
constexpr int64_t kMaxDeformedAxes = 3;

void deform_conv_shape(ShapeContext& ctx) {
  const Shape x = ctx.input(kDeformX);
  const Shape weight = ctx.input(kDeformWeight);
  const int64_t rank = x.rank() - 2;
  require(rank >= 1 && rank <= kMaxDeformedAxes && weight.rank() == x.rank(),
          "'x' and 'weight' must have the same 1 to 3 spatial axes");

  const auto groups = ctx.attr<int64_t>("groups");
  const auto offset_groups = ctx.attr<int64_t>("offset_groups");
  ctx.unify(x[1], weight[1] * groups, "'x' must have the channels of a filter times 'groups'");
  ctx.unify(weight[0], floor_divide(weight[0], groups) * groups,
            "the filters must divide into 'groups'");
  ctx.unify(x[1], floor_divide(x[1], offset_groups) * offset_groups,
            "the channels must divide into 'offset_groups'");

  Shape y{x[0], weight[0]};
  for (int64_t axis = 0; axis < rank; ++axis) {
    y.push_back(SlidingAxis(ctx, axis, rank).block_count(x[2 + axis], weight[2 + axis]));
    require(!surely_less(x[2 + axis], 1) && !surely_less(weight[2 + axis], 1) &&
                !surely_less(y.back(), 1),
            "images and filters must not be empty, and a filter must fit in a padded image");
  }

  const Dim taps = weight.slice(2, weight.rank()).count() * offset_groups;
  ctx.unify_input(
      kDeformOffsets, y.with_size(1, taps * rank),
      "'offsets' must have a channel for each offset group, tap and axis of each output");
  if (ctx.has_input(kDeformBias)) {
    ctx.unify_input(kDeformBias, {y[1]}, "'bias' must have one element per filter");
  }
  if (ctx.has_input(kDeformMask)) {
    ctx.unify_input(kDeformMask, y.with_size(1, taps),
                    "'mask' must have a channel for each offset group and tap of each output");
  }
  ctx.set_output(0, y);
}

/// The coordinate on one axis of each element of a grid, in row-major order.
Value grid_coordinates(const Builder& builder, const Shape& grid, int64_t axis) {
  const auto integer = [&](Dim number) { return builder.scalar(number.value(), DType::int64); };
  const Value numbers = builder.call("arange", {integer(0), integer(grid.count()), integer(1)});
  const Value rows =
      builder.call("floor_divide", {numbers, integer(grid.slice(axis + 1, grid.rank()).count())});
  return builder.call("remainder", {rows, integer(grid[axis])});
}

/// An element of the flat image that a sample blends in, and its share.
struct Corner {
  Value place;
  Value share;
  Value is_inside;
};

/// Each corner gives two on the next axis.
std::vector<Corner> split_corners(const Builder& builder, const std::vector<Corner>& corners,
                                  Value position, int64_t size) {
  const auto real = [&](int64_t number) { return builder.scalar(number, position.dtype()); };
  const Value below = builder.call("floor", {position});

  std::vector<Corner> halves;
  for (const Value whole : {below, below + 1}) {
    const Value inside = builder.call("clip", {whole, real(0), real(size - 1)});
    const Value index = builder.call("cast", {inside}, {{"dtype", DType::int64}});
    const Value is_inside = builder.call("equal", {whole, inside});
    const Value share =
        builder.call("where", {is_inside, 1 - builder.call("abs", {position - whole}), real(0)});
    for (const Corner& corner : corners) {
      halves.push_back({.place = (corner.place * size) + index,
                        .share = corner.share * share,
                        .is_inside = builder.call("logical_and", {corner.is_inside, is_inside})});
    }
  }
  return halves;
}

/// Samples the image for each tap and output pixel, and then convolves those as channels.
void deform_conv_decomposition(DecomposeContext& ctx) {
  if (kHalves.contains(ctx.output().dtype())) {
    compute_in_float32(ctx);
    return;
  }

  const Shape x = ctx.input(kDeformX).shape();
  const Shape weight = ctx.input(kDeformWeight).shape();
  const Shape y = ctx.output().shape();
  const int64_t rank = x.rank() - 2;
  const Shape taps = weight.slice(2, x.rank());
  const Shape pixels = y.slice(2, x.rank());
  const auto groups = ctx.attr<int64_t>("offset_groups");
  const auto shaped = [&](Value value, const Shape& shape) {
    return ctx.call("reshape", {value, ctx.integers(shape.extents())});
  };

  const Shape samples{x[0], groups, 1, taps.count() * pixels.count()};
  const Value offsets =
      shaped(ctx.input(kDeformOffsets), {x[0], groups, taps.count(), rank, pixels.count()});
  const Value mask = ctx.input(kDeformMask);
  std::vector<Corner> corners = {
      {.place = ctx.scalar(0, DType::int64),
       .share = mask ? shaped(mask, samples) : ctx.scalar(1, offsets.dtype()),
       .is_inside = ctx.scalar(true, DType::boolean)}};
  for (int64_t axis = 0; axis < rank; ++axis) {
    const SlidingAxis steps(ctx, axis, rank);
    const Value rigid =
        shaped(grid_coordinates(ctx, taps, axis) * steps.dilation, {taps.count(), 1}) +
        (grid_coordinates(ctx, pixels, axis) * steps.stride) - steps.before;
    const Value shift = ctx.call("take", {offsets, ctx.scalar(axis, DType::int64)}, {{"axis", 3}});
    corners = split_corners(ctx, corners, shaped(rigid + shift, samples), x[2 + axis].value());
  }

  const Value images = shaped(ctx.input(kDeformX), {x[0], groups, floor_divide(x[1], groups),
                                                    x.slice(2, x.rank()).count()});

  // Outside the image lie zeros. A share of 0 would not hide an infinite pixel of the border.
  const Value zero = ctx.scalar(0, images.dtype());
  Value blended = zero;
  for (const Corner& corner : corners) {
    const Value pixel = ctx.call("take_along_axis", {images, corner.place});
    blended = blended + (ctx.call("where", {corner.is_inside, pixel, zero}) * corner.share);
  }

  const Value sums =
      ctx.call("conv",
               {shaped(blended, {x[0], x[1] * taps.count(), pixels.count()}),
                shaped(ctx.input(kDeformWeight), {y[1], weight[1] * taps.count(), 1}),
                ctx.input(kDeformBias)},
               {{"groups", ctx.attr<int64_t>("groups")}});
  ctx.set_output(0, shaped(sums, y));
}

}  // namespace

TENON_REGISTER(plugin) {
  add_sliding_attributes(plugin.op("onnx.deform_conv", deform_conv_shape, promote_inputs))
      .doc("Convolves with taps that offsets move, between the pixels too, and that a mask scales.")
      .example("[[[2., 4., 8.]]], [[[1., 10.]]], [[[0.5, 0.], [0., -1.]]]", "[[[43., 44.]]]")
      .input("x", kFloats)
      .input("weight", kFloats)
      .input("offsets", kFloats)
      .input("bias", kFloats)
      .optional()
      .input("mask", kFloats)
      .optional()
      .output("y")
      .attr("groups", 1)
      .range(1)
      .attr("offset_groups", 1)
      .range(1)
      .decompose(deform_conv_decomposition);
}

}  // namespace tenon::onnx_format
