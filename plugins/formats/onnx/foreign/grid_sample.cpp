#include <cstdint>
#include <string_view>
#include <tenon/plugin.hpp>

namespace tenon::onnx_format {
namespace {

using namespace sdk;

void grid_sample_shape(ShapeContext& ctx) {
  const Shape x = ctx.input(0);
  require(x.rank() >= 3, "'x' must have the axes (batch, channels, spatial...)");
  const Shape grid = ctx.unify_input(
      1, Shape::filled(x.rank(), Dim::unknown()).with_size(0, x[0]).with_size(-1, x.rank() - 2),
      "'grid' must have the axes (batch, spatial..., one coordinate for each spatial axis)");

  const Shape result = grid.without_axis(-1).with_axis(1, x[1]);
  require(!(x.slice(2, x.rank()).count().is(0) && surely_less(0, result.count())),
          "an empty image cannot be sampled");
  ctx.set_output(0, result);
}

/// The pixels that make each sample, and their weights. All have the axes (batch, taps, samples).
struct GridTaps {
  Value indices;
  Value weights;

  /// Present where the padding is zeros. A weight of 0 would not hide an infinite pixel.
  Value is_inside = {};
};

GridTaps unbounded_taps(const DecomposeContext& ctx, Value position) {
  // Far enough outside any image, and still a number that a float holds exactly.
  constexpr double kFarAway = 1 << 24;
  constexpr double kCubicSlope = -0.75;

  const DType dtype = position.dtype();
  const auto mode = ctx.attr<std::string_view>("mode");
  position =
      ctx.call("clip", {position, ctx.scalar(-kFarAway, dtype), ctx.scalar(kFarAway, dtype)});
  const Extents offsets = mode == "cubic"    ? Extents{-1, 0, 1, 2}
                          : mode == "linear" ? Extents{0, 1}
                                             : Extents{0};
  const Value pixels = ctx.call(mode == "nearest" ? "round" : "floor", {position}) +
                       ctx.constant(DType::int64, Extents{offsets.size(), 1}, offsets.data());
  const Value indices = ctx.call("cast", {pixels}, {{"dtype", DType::int64}});
  if (mode == "nearest") {
    return {indices, ctx.call("ones_like", {pixels})};
  }

  const Value distance = ctx.call("abs", {position - pixels});
  if (mode == "linear") {
    return {indices, 1 - distance};
  }
  const Value near =
      ((((kCubicSlope + 2) * distance) - (kCubicSlope + 3)) * distance * distance) + 1;
  const Value far = kCubicSlope * (distance - 1) * (distance - 2) * (distance - 2);
  return {indices,
          ctx.call("where", {ctx.call("less", {distance, ctx.scalar(1, dtype)}), near, far})};
}

/// The taps along one axis of `size` pixels, for coordinates from -1 to 1.
GridTaps axis_taps(const DecomposeContext& ctx, Value coordinates, int64_t size) {
  const auto aligns = ctx.attr<bool>("align_corners");
  const auto padding = ctx.attr<std::string_view>("padding");
  const auto integer = [&](int64_t number) { return ctx.scalar(number, DType::int64); };
  GridTaps taps = unbounded_taps(
      ctx, aligns ? (coordinates + 1) / 2 * (size - 1) : (((coordinates + 1) * size) - 1) / 2);

  if (padding == "reflection") {
    const int64_t period = aligns ? 2 * (size - 1) : 2 * size;
    const Value phase = ctx.call("remainder", {taps.indices, integer(period)});
    return {ctx.call("minimum", {phase, (aligns ? period : period - 1) - phase}), taps.weights};
  }

  const Value inside = ctx.call("clip", {taps.indices, integer(0), integer(size - 1)});
  return {inside, taps.weights,
          padding == "zeros" ? ctx.call("equal", {inside, taps.indices}) : Value()};
}

/// Gathers all the taps from the flattened image at once.
void grid_sample_decomposition(DecomposeContext& ctx) {
  const Extents x = ctx.input(0).shape().extents();
  const Extents shape = ctx.output().shape().extents();
  const DType dtype = ctx.output().dtype();
  if (product(shape) == 0) {
    ctx.set_output(0, ctx.call("zeros", {ctx.integers(shape)}, {{"dtype", dtype}}));
    return;
  }

  const auto reshape = [&](Value value, const Extents& sizes) {
    return ctx.call("reshape", {value, ctx.integers(sizes)});
  };
  const auto cast = [&](Value value, DType target) {
    return ctx.call("cast", {value}, {{"dtype", target}});
  };
  const DType working = promote(DType::float32, promote(dtype, ctx.input(1).dtype()));
  const int64_t rank = x.size() - 2;
  const int64_t samples = product(Ints(shape).subspan(2));
  const Value grid = reshape(cast(ctx.input(1), working), {x[0], 1, samples, rank});

  // Each tap so far meets each of the next axis. The grid lists the last axis first.
  GridTaps all;
  const auto rows = [&](Value value) { return reshape(value, {x[0], -1, 1, samples}); };
  const auto columns = [&](Value value) { return reshape(value, {x[0], 1, -1, samples}); };
  const auto crossed = [&](const GridTaps& outer, const GridTaps& inner, int64_t inner_size) {
    return GridTaps{(rows(outer.indices) * inner_size) + columns(inner.indices),
                    rows(outer.weights) * columns(inner.weights),
                    inner.is_inside
                        ? ctx.call("logical_and", {rows(outer.is_inside), columns(inner.is_inside)})
                        : Value()};
  };
  for (int64_t axis = 0; axis < rank; ++axis) {
    const Value coordinates =
        ctx.call("take", {grid, ctx.scalar(rank - 1 - axis, DType::int64)}, {{"axis", -1}});
    const GridTaps next = axis_taps(ctx, coordinates, x[axis + 2]);
    all = axis == 0 ? next : crossed(all, next, x[axis + 2]);
  }

  const Value image = reshape(cast(ctx.input(0), working), {x[0], x[1], -1});
  Value taken = reshape(
      ctx.call("take_along_axis", {image, reshape(all.indices, {x[0], 1, -1})}, {{"axis", 2}}),
      {x[0], x[1], -1, samples});
  if (all.is_inside) {
    taken = ctx.call("where", {columns(all.is_inside), taken, ctx.scalar(0, working)});
  }
  const Value sum = ctx.call("sum", {taken * columns(all.weights)}, {{"axes", {2}}});
  ctx.set_output(0, cast(reshape(sum, shape), dtype));
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("onnx.grid_sample", grid_sample_shape, same_dtype)
      .doc("Samples images at a grid of coordinates from -1 to 1, each with the last axis first.")
      .example("[[[[0., 4.], [8., 12.]]]], [[[[0., -0.5], [0.5, 0.5]]]]", "[[[[2., 12.]]]]")
      .input("x", kNumbers)
      .input("grid", kFloats)
      .output("samples")
      .attr("mode", "linear")
      .choices("nearest|linear|cubic")
      .attr("padding", "zeros")
      .choices("zeros|border|reflection")
      .attr("align_corners", false)
      .decompose(grid_sample_decomposition);
}

}  // namespace tenon::onnx_format
