#include "resize/resize.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string_view>
#include <tenon/plugin.hpp>
#include <vector>

namespace tenon::onnx_format {

using namespace sdk;

namespace {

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

AxisResizing resizing_of(const Attributes& attributes, Ints x, Ints resized,
                         const ResizeLists& lists, const Extents& axes, int64_t index) {
  AxisResizing resizing{.size = x[axes[index]], .new_size = resized[axes[index]], .scale = 1};
  if (!lists.scales.empty()) {
    resizing.scale = lists.scales[index];
  } else if (attributes.attr<std::string_view>("aspect") == "stretch") {
    resizing.scale = static_cast<double>(resizing.new_size) / static_cast<double>(resizing.size);
  } else {
    resizing.scale = common_scale(attributes, Shape(x), axes, lists.sizes);
  }

  if (!lists.region.empty()) {
    resizing.start = lists.region[index];
    resizing.end = lists.region[axes.size() + index];
  }
  return resizing;
}

ResizeLists lists_of(const DecomposeContext& ctx) {
  const auto has_entries = [&](int input) {
    return ctx.input(input) && ctx.input(input).shape().count().value() > 0;
  };
  const auto reals = [&](int input) {
    return has_entries(input) ? reals_of(ctx.input(input).read()) : std::vector<double>();
  };
  const std::vector<int64_t> sizes =
      has_entries(kResizeSizes) ? ctx.input(kResizeSizes).integers() : std::vector<int64_t>();
  return {reals(kResizeRegion), reals(kResizeScales), Shape(Ints(sizes))};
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
  const DType real =
      element_bytes(dtype) <= 2 || dtype == DType::float32 ? DType::float32 : DType::float64;
  if (dtype != real && ctx.attr<std::string_view>("mode") != "nearest") {
    Values inputs = ctx.inputs();
    inputs[kResized] = ctx.call("cast", {inputs[kResized]}, {{"dtype", real}});
    const Value result = ctx.call("onnx.resize", inputs, ctx.arguments());
    const Value rounded = kFloats.contains(dtype) ? result : ctx.call("round", {result});
    ctx.set_output(0, ctx.call("cast", {rounded}, {{"dtype", dtype}}));
    return;
  }

  const Extents shape = ctx.output().shape().extents();
  if (product(shape) == 0) {
    ctx.set_output(0, ctx.call("zeros", {ctx.integers(shape)}, {{"dtype", dtype}}));
    return;
  }

  // The last axis goes first: it is the dearest to gather along, and the others are still small.
  Value result = ctx.input(kResized);
  std::vector<ResizedAxis> axes = changed_axes(ctx, result.shape().extents(), shape, lists_of(ctx));
  std::ranges::reverse(axes);
  for (const auto& [axis, resizing] : axes) {
    result = resample_axis(ctx, result, axis, resize_taps(ctx, resizing));
  }
  ctx.set_output(0, result);
}

/// Resizes what a transposition views, so that the axes stay in the order that they have in memory.
/// A graph's output is better made in its own order than copied to it afterwards.
void sink_transpose_through_resize(RewriteContext& ctx) {
  const std::optional<Node> transpose = ctx.producer(ctx.input(kResized), "transpose");
  if (!transpose || !transpose->has_attr("axes") || !ctx.consumer(ctx.output(), 0)) {
    return;
  }

  const int64_t rank = ctx.output().rank();
  Extents axes = resized_axes(ctx, rank);
  for (int64_t& axis : axes) {
    axis = normalize_axis(transpose->attr<Ints>("axes")[axis], rank);
  }
  Values inputs = ctx.inputs();
  inputs[kResized] = transpose->input(0);
  const Value resized = ctx.call("onnx.resize", inputs, ctx.arguments({{"axes", Ints(axes)}}));
  ctx.set_output(0, ctx.call("transpose", {resized}, transpose->arguments()));
}

}  // namespace

Extents resized_axes(const Attributes& attributes, int64_t rank) {
  const Ints given = attributes.attr<Ints>("axes");
  Extents axes;
  AxisSet seen;
  for (int64_t index = 0; index < (given.empty() ? rank : std::ssize(given)); ++index) {
    axes.push_back(seen.insert(given.empty() ? index : given[index], rank));
  }
  return axes;
}

std::vector<double> reals_of(const TensorView& list) {
  std::vector<double> reals(list.count());
  for (int64_t index = 0; index < list.count(); ++index) {
    reals[index] = list.item<double>(index);
  }
  return reals;
}

std::vector<ResizedAxis> changed_axes(const Attributes& attributes, Ints x, Ints resized,
                                      const ResizeLists& lists) {
  const Extents axes = resized_axes(attributes, std::ssize(x));
  std::vector<ResizedAxis> changed;
  for (int64_t index = 0; index < axes.size(); ++index) {
    // A scale near 1 may change no size. PyTorch and ONNX Runtime then change no pixel either.
    const AxisResizing axis = resizing_of(attributes, x, resized, lists, axes, index);
    const bool keeps_sizes = attributes.attr<bool>("antialias") ? axis.size == axis.new_size
                                                                : std::ranges::equal(x, resized);
    if ((axis.scale != 1 && !keeps_sizes) || axis.start != 0 || axis.end != 1) {
      changed.push_back({axes[index], axis});
    }
  }
  return changed;
}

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

  plugin.rewrite("sink_transpose_through_resize", "onnx.resize", sink_transpose_through_resize,
                 {.stage = stages::kLayout, .takes_symbols = true});
}

}  // namespace tenon::onnx_format
