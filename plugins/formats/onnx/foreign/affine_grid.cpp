#include <cstdint>
#include <tenon/plugin.hpp>

namespace tenon::onnx_format {
namespace {

using namespace sdk;

/// `size` is (batch, channels, pixels...).
constexpr int64_t kFirstPixelAxis = 2;

void affine_grid_shape(ShapeContext& ctx) {
  const Dims size = ctx.integers(1);
  const int64_t rank = std::ssize(size) - kFirstPixelAxis;
  require(ctx.input(1).rank() == 1 && (rank == 2 || rank == 3),
          "'size' must be (batch, channels, height, width), or have a depth too");

  const Shape theta = ctx.unify_input(0, {size[0], rank, rank + 1},
                                      "'theta' must have the shape (batch, axes, axes + 1)");
  Shape grid{theta[0]};
  for (const Dim pixels : size.subspan(kFirstPixelAxis)) {
    require(!surely_less(pixels, 0), "a size cannot be negative");
    grid.push_back(pixels);
  }
  grid.push_back(rank);
  ctx.set_output(0, grid);
}

/// The centres of the pixels of an axis that spans -1 to 1. A single one lies at 0.
Value pixel_centres(const DecomposeContext& ctx, Value count, DType dtype) {
  const Value one = ctx.scalar(1, DType::int64);
  const Value doubled = ctx.call("arange", {1 - count, count, ctx.scalar(2, DType::int64)});
  const Value gaps =
      ctx.attr<bool>("align_corners") ? ctx.call("maximum", {count - 1, one}) : count;
  return ctx.call("cast", {doubled}, {{"dtype", dtype}}) /
         ctx.call("cast", {gaps}, {{"dtype", dtype}});
}

void affine_grid_decomposition(DecomposeContext& ctx) {
  if (kHalves.contains(ctx.input(0).dtype())) {
    compute_in_float32(ctx);
    return;
  }

  const int64_t rank = ctx.input(1).shape().count().value() - kFirstPixelAxis;
  const auto entry = [&](Value x, int64_t index) {
    return ctx.call("take", {x, ctx.scalar(index, DType::int64)}, {{"axis", -1}});
  };
  const auto with_axes_after_first = [&](Value x, int64_t count) {
    return ctx.call("expand_dims", {x}, {{"axes", Ints(Extents{1, 2, 3}).first(count)}});
  };

  // The columns of `theta` weigh the axes from the last to the first, and then shift.
  const Value theta = with_axes_after_first(ctx.input(0), rank);
  Value grid = entry(theta, rank);
  for (int64_t column = 0; column < rank; ++column) {
    const Value centres = pixel_centres(ctx, entry(ctx.input(1), -1 - column), theta.dtype());
    grid = grid + (entry(theta, column) * with_axes_after_first(centres, column + 1));
  }
  ctx.set_output(0, grid);
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("onnx.affine_grid", affine_grid_shape, same_dtype)
      .doc("Gives the place to which each matrix moves each pixel of an image that spans -1 to 1.")
      .example("[[[2., 0., 0.], [0., 1., 3.]]], [1, 1, 1, 2]", "[[[[-1., 3.], [1., 3.]]]]")
      .input("theta", kFloats)
      .contents_input("size", DType::int64)
      .output("grid")
      .attr("align_corners", false)
      .decompose(affine_grid_decomposition);
}

}  // namespace tenon::onnx_format
