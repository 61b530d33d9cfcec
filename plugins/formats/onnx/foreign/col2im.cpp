#include <cstdint>
#include <tenon/plugin.hpp>
#include <vector>

#include "foreign/sliding_axis.hpp"

namespace tenon::onnx_format {
namespace {

void col2im_shape(ShapeContext& ctx) {
  const Shape image(ctx.integers(1));
  const Shape block(ctx.integers(2));
  require(block.rank() == image.rank(), "'block_shape' must be as long as 'image_shape'");

  Dim blocks = 1;
  for (int64_t axis = 0; axis < image.rank(); ++axis) {
    const Dim count = SlidingAxis(ctx, axis, image.rank()).block_count(image[axis], block[axis]);
    require(!surely_less(image[axis], 0) && !surely_less(block[axis], 1) && !surely_less(count, 1),
            "a block must not be empty, and must fit in the padded image");
    blocks = blocks * count;
  }

  const Shape x = ctx.input(0);
  require(x.rank() == 3, "'x' must have the axes (batch, channels times block elements, blocks)");
  ctx.unify(x[2], blocks, "'x' must have one column for each block", 2);

  Shape result{x[0], floor_divide(x[1], block.count())};
  ctx.unify(x[1], result[1] * block.count(), "'x' must hold whole blocks", 1);
  result.append(image);
  ctx.set_output(0, result);
}

/// Adds each element to its place in the flat, padded image, and then crops that.
void col2im_decomposition(DecomposeContext& ctx) {
  const std::vector<int64_t> image = ctx.input(1).integers();
  const std::vector<int64_t> block = ctx.input(2).integers();
  const int64_t rank = std::ssize(image);
  const Extents leading = ctx.output().shape().slice(0, 2).extents();

  // The places have the axes of a block, and then those of the grid of blocks.
  const auto integer = [&](int64_t number) { return ctx.scalar(number, DType::int64); };
  const auto line = [&](int64_t axis, int64_t count, int64_t step) {
    const Extents sizes = Shape::filled(2 * rank, 1).with_size(axis, count).extents();
    const Value range = ctx.call("arange", {integer(0), integer(count), integer(1)});
    return ctx.call("reshape", {range * step, ctx.integers(sizes)});
  };

  Value places = integer(0);
  Extents padded = leading;
  Extents starts{0, 0};
  Extents stops = leading;
  for (int64_t axis = 0; axis < rank; ++axis) {
    const SlidingAxis steps(ctx, axis, rank);
    padded.push_back(steps.padded(image[axis]).value());
    starts.push_back(steps.before);
    stops.push_back(steps.before + image[axis]);
    places = (places * padded.back()) + line(axis, block[axis], steps.dilation) +
             line(rank + axis, steps.block_count(image[axis], block[axis]).value(), steps.stride);
  }

  const int64_t pixels = Shape(Ints(padded).subspan(2)).count().value();
  const Value blank = ctx.call("zeros", {ctx.integers(Extents{leading[0], leading[1], pixels})},
                               {{"dtype", ctx.output().dtype()}});
  const int64_t count = (Shape(Ints(block)).count() * ctx.input(0).shape()[2]).value();
  const Value updates =
      ctx.call("reshape", {ctx.input(0), ctx.integers(Extents{leading[0], leading[1], count})});
  const Value sums =
      ctx.call("scatter_add", {blank, ctx.call("reshape", {places}, {{"shape", {-1}}}), updates},
               {{"axis", 2}});
  ctx.set_output(0, ctx.call("slice", {ctx.call("reshape", {sums, ctx.integers(padded)}),
                                       ctx.integers(starts), ctx.integers(stops)}));
}

}  // namespace

TENON_REGISTER(plugin) {
  add_sliding_attributes(plugin.op("onnx.col2im", col2im_shape, same_dtype))
      .doc("Lays columns out as sliding blocks of an image, and adds them up where they overlap.")
      .example("[[[1., 2.], [10., 20.]]], [3], [2]", "[[[1., 12., 20.]]]")
      .input("x", kNumbers)
      .contents_input("image_shape")
      .contents_input("block_shape")
      .output("image")
      .decompose(col2im_decomposition);
}

}  // namespace tenon::onnx_format
