#include <algorithm>
#include <cmath>
#include <cstdint>
#include <string_view>
#include <tenon/plugin.hpp>
#include <vector>

#include "foreign/resize_taps.hpp"

namespace tenon::onnx_format {
namespace {

using namespace sdk;

constexpr int kResizeRegion = 1;
constexpr int kResizeScales = 2;
constexpr int kResizeSizes = 3;

Extents resized_axes(const Attributes& attributes, int64_t rank) {
  const Ints given = attributes.attr<Ints>("axes");
  Extents axes;
  AxisSet seen;
  for (int64_t index = 0; index < (given.empty() ? rank : std::ssize(given)); ++index) {
    axes.push_back(seen.insert(given.empty() ? index : given[index], rank));
  }
  return axes;
}

int64_t whole_size(double size) {
  require(size < 0x1p62, "a size does not fit in 64 bits");
  return static_cast<int64_t>(size);
}

/// The size times the scale, rounded down. ONNX takes a fraction's product in single precision.
Dim scaled_size(Dim size, double scale) {
  require(scale > 0 && std::isfinite(scale), "each scale must be positive and finite");
  if (scale == std::floor(scale)) {
    return size * whole_size(scale);
  }
  if (scale == 0.5 || scale == 0.25) {
    return floor_divide(size, whole_size(1 / scale));
  }
  return size.is_known() ? whole_size(static_cast<float>(size.value()) * static_cast<float>(scale))
                         : Dim::unknown();
}

/// The one scale that keeps the aspect ratio, and just reaches the wanted sizes.
double common_scale(const Attributes& attributes, const Shape& x, Ints axes, Dims wanted) {
  const bool takes_least = attributes.attr<std::string_view>("aspect") == "not_larger";
  double common = takes_least ? INFINITY : 0;
  for (size_t index = 0; index < axes.size(); ++index) {
    const int64_t size = x[axes[index]].value();
    require(size > 0, "an empty axis has no aspect ratio to keep");
    const double scale = static_cast<double>(wanted[index].value()) / static_cast<double>(size);
    common = takes_least ? std::min(common, scale) : std::max(common, scale);
  }
  return common;
}

/// The length of a list. An empty one stands for an absent one.
int64_t list_length(const ShapeContext& ctx, int input) {
  return ctx.has_input(input) ? ctx.input(input).count().value() : 0;
}

void resize_shape(ShapeContext& ctx) {
  const Shape x = ctx.input(0);
  const Extents axes = resized_axes(ctx, x.rank());
  Shape result = x;
  for (const int64_t axis : axes) {
    result[axis] = Dim::unknown();
  }
  ctx.set_output(0, result);

  const int64_t scales = list_length(ctx, kResizeScales);
  const int64_t sizes = list_length(ctx, kResizeSizes);
  const int64_t region = list_length(ctx, kResizeRegion);
  require(std::min(scales, sizes) == 0 && scales + sizes == axes.size(),
          "either 'scales' or 'sizes' must have one entry for each of the ", axes.size(), " axes");
  require(region == 0 || region == 2 * axes.size(),
          "'region' must have a start and an end for each axis");

  for (int64_t index = 0; index < axes.size(); ++index) {
    const Dim size = x[axes[index]];
    Dim& new_size = result[axes[index]];
    new_size = scales > 0 ? scaled_size(size, ctx.reals(kResizeScales)[index])
                          : ctx.integers(kResizeSizes)[index];
    require(!surely_less(new_size, 0), "a size cannot be negative");
    if (sizes > 0 && ctx.attr<std::string_view>("aspect") != "stretch") {
      const double scale = common_scale(ctx, x, axes, ctx.integers(kResizeSizes));
      new_size = whole_size(std::round(scale * static_cast<double>(size.value())));
    }
    require(!(size.is(0) && surely_less(0, new_size)), "an empty axis cannot be enlarged");
  }
  ctx.set_output(0, result);
}

void resize_dtype(DTypeContext& ctx) {
  require(ctx.input(0) != DType::boolean || ctx.attr<std::string_view>("mode") == "nearest",
          "bools cannot be interpolated");
  ctx.set_output(0, ctx.input(0));
}

bool has_entries(Value list) { return list && list.shape().count().value() > 0; }

AxisResizing resizing_of(const DecomposeContext& ctx, const Extents& axes, int64_t index) {
  const Shape x = ctx.input(0).shape();
  AxisResizing resizing{.size = x[axes[index]].value(),
                        .new_size = ctx.output().shape()[axes[index]].value(),
                        .scale = 1};
  if (has_entries(ctx.input(kResizeScales))) {
    resizing.scale = ctx.input(kResizeScales).read().item<double>(index);
  } else if (ctx.attr<std::string_view>("aspect") == "stretch") {
    resizing.scale = static_cast<double>(resizing.new_size) / static_cast<double>(resizing.size);
  } else {
    const std::vector<int64_t> wanted = ctx.input(kResizeSizes).integers();
    resizing.scale = common_scale(ctx, x, axes, Shape(Ints(wanted)));
  }

  if (has_entries(ctx.input(kResizeRegion))) {
    resizing.start = ctx.input(kResizeRegion).read().item<double>(index);
    resizing.end = ctx.input(kResizeRegion).read().item<double>(axes.size() + index);
  }
  return resizing;
}

/// A scale near 1 may change no size. PyTorch and ONNX Runtime then change no pixel either.
bool leaves_as_is(const DecomposeContext& ctx, const AxisResizing& axis) {
  const bool keeps_sizes = ctx.attr<bool>("antialias")
                               ? axis.size == axis.new_size
                               : surely_equal(ctx.input(0).shape(), ctx.output().shape());
  return (axis.scale == 1 || keeps_sizes) && axis.start == 0 && axis.end == 1;
}

/// Takes the taps along an axis, and adds them up by weight.
Value resample_axis(const DecomposeContext& ctx, Value x, int64_t axis, const ResizeTaps& taps) {
  const int64_t size = std::ssize(taps.is_outside);
  Extents table{taps.count, size};
  const bool is_nearest = taps.count == 1;
  const Value indices =
      ctx.constant(DType::int64, Ints(table).subspan(is_nearest ? 1 : 0), taps.indices.data());
  table.resize(1 + x.rank() - axis, 1);

  Value result = ctx.call("take", {x, indices}, {{"axis", axis}});
  if (!is_nearest) {
    const Value weights = ctx.constant(DType::float64, table, taps.weights.data());
    result = ctx.call("sum", {result * ctx.call("cast", {weights}, {{"dtype", x.dtype()}})},
                      {{"axes", {axis}}});
  }
  if (std::ranges::count(taps.is_outside, 1) > 0) {
    const Value outside = ctx.scalar(ctx.attr<double>("outside"), DType::float64);
    result = ctx.call("where",
                      {ctx.constant(DType::boolean, Ints(table).subspan(1), taps.is_outside.data()),
                       ctx.call("cast", {outside}, {{"dtype", x.dtype()}}), result});
  }
  return result;
}

void resize_decomposition(DecomposeContext& ctx) {
  const DType dtype = ctx.output().dtype();
  const Extents shape = ctx.output().shape().extents();
  if (product(shape) == 0) {
    ctx.set_output(0, ctx.call("zeros", {ctx.integers(shape)}, {{"dtype", dtype}}));
    return;
  }

  const DType real =
      element_bytes(dtype) <= 2 || dtype == DType::float32 ? DType::float32 : DType::float64;
  const DType working = ctx.attr<std::string_view>("mode") == "nearest" ? dtype : real;
  Value result = ctx.call("cast", {ctx.input(0)}, {{"dtype", working}});

  // The last axis goes first: it is the dearest to gather along, and the others are still small.
  const Extents axes = resized_axes(ctx, shape.size());
  for (int64_t index = axes.size() - 1; index >= 0; --index) {
    const AxisResizing resizing = resizing_of(ctx, axes, index);
    if (!leaves_as_is(ctx, resizing)) {
      result = resample_axis(ctx, result, axes[index], resize_taps(ctx, resizing));
    }
  }

  const bool needs_rounding = working != dtype && !kFloats.contains(dtype);
  ctx.set_output(0, ctx.call("cast", {needs_rounding ? ctx.call("round", {result}) : result},
                             {{"dtype", dtype}}));
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("onnx.resize", resize_shape, resize_dtype)
      .doc("Resamples the given axes, or else all, by scales or to sizes.")
      .example("[[0., 4.]], scales=[1., 2.], mode='linear'", "[[0., 1., 3., 4.]]")
      .input("x")
      .contents_input("region", kFloats)
      .optional()
      .contents_input("scales", kFloats)
      .optional()
      .contents_input("sizes", DType::int64)
      .optional()
      .output("resized")
      .attr("mode", "nearest")
      .choices("nearest|linear|cubic")
      .attr("coordinates", "half_pixel")
      .choices(
          "half_pixel|half_pixel_symmetric|pytorch_half_pixel|align_corners|asymmetric|"
          "tf_half_pixel_for_nn|tf_crop_and_resize")
      .attr("rounding", "round_prefer_floor")
      .choices("round_prefer_floor|round_prefer_ceil|floor|ceil|by_scale")
      .attr("aspect", "stretch")
      .choices("stretch|not_larger|not_smaller")
      .attr("axes", Ints())
      .attr("antialias", false)
      .attr("exclude_outside", false)
      .attr("cubic_coefficient", -0.75)
      .attr("outside", 0.0)
      .decompose(resize_decomposition);
}

}  // namespace tenon::onnx_format
