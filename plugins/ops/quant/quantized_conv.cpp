#include <algorithm>
#include <string_view>
#include <utility>
#include <vector>

#include "integer_product.hpp"
#include "integer_schema.hpp"

namespace tenon::quant {
namespace {

/// How filters slide along one spatial axis.
struct Slide {
  int64_t stride;
  int64_t dilation;
  Dim before;
  Dim padded;
  Dim output;
};

Slide slide_along(const Attributes& call, int64_t axis, int64_t rank, Dim size, Dim taps) {
  const auto entry = [&](const char* name, int64_t length, int64_t index, int64_t if_empty) {
    const Ints list = call.attr<Ints>(name);
    require(list.empty() || std::ssize(list) == length, "'", name, "' must have length ", length);
    return list.empty() ? if_empty : list[index];
  };
  const int64_t stride = entry("strides", rank, axis, 1);
  const int64_t dilation = entry("dilations", rank, axis, 1);
  const int64_t before = entry("pads", 2 * rank, axis, 0);
  const int64_t after = entry("pads", 2 * rank, rank + axis, 0);
  require(!taps.is(0), "a filter must have a size of at least 1 on each axis");
  const Dim span = ((taps - 1) * dilation) + 1;

  const auto padding = call.attr<std::string_view>("padding");
  if (padding == "explicit") {
    const Dim padded = size + before + after;
    const Dim output = floor_divide(padded - span, stride) + 1;
    require(!surely_less(output, size.is(0) || !size.is_known() ? 0 : 1),
            "the filters must fit in the padded 'x'");
    return {stride, dilation, before, padded, output};
  }

  require(before == 0 && after == 0, "'pads' may only be given where 'padding' is explicit");
  const Dim output = ceil_divide(size, stride);
  const Dim total = max(((output - 1) * stride) + span - size, 0);
  const Dim share = padding == "same_upper" ? floor_divide(total, 2) : ceil_divide(total, 2);
  return {stride, dilation, share, size + total, output};
}

void quantized_conv_shape(ShapeContext& ctx) {
  const Shape x = ctx.input(kX);
  const Shape weight = ctx.input(kWeight);
  require(x.rank() > 2 && weight.rank() == x.rank(),
          "'x' and 'weight' must have one rank, of at least 3");

  const auto groups = ctx.attr<int64_t>("groups");
  const int64_t channel_axis = ctx.attr<bool>("channels_last") ? -1 : 1;
  require(!weight[0].is_known() || weight[0].value() % groups == 0,
          "the filters must divide into 'groups'");
  ctx.unify(x.at(channel_axis), weight[1] * groups,
            "'x' must have the channels of 'weight', once for each group");

  Shape y = x.without_axis(channel_axis);
  for (int64_t axis = 1; axis < y.rank(); ++axis) {
    y[axis] = slide_along(ctx, axis - 1, x.rank() - 2, y[axis], weight[axis + 1]).output;
  }
  ctx.set_output(0, y.with_axis(channel_axis, weight[0]));

  unify_count(ctx, kXZero, 1, "'x_zero' must have one element");
  unify_count(ctx, kYZero, 1, "'y_zero' must have one element");
  unify_broadcast(ctx, kWeightZero, {weight[0]},
                  "'weight_zero' must be one number, or one for each filter");
  unify_broadcast(ctx, kOffset, {weight[0]}, "'offset' must be one number, or one for each filter");
  unify_broadcast(ctx, kScale, {weight[0]}, "'scale' must be one number, or one for each filter");
  unify_broadcast(ctx, kBias, {weight[0]}, "'bias' must be one number, or one for each filter");
}

Value with_axis_moved(Value value, int64_t from, int64_t to) {
  Extents axes;
  for (int64_t axis = 0; axis < value.rank(); ++axis) {
    axes.push_back(axis);
  }
  if (from < to) {
    std::rotate(axes.begin() + from, axes.begin() + from + 1, axes.begin() + to + 1);
  } else {
    std::rotate(axes.begin() + to, axes.begin() + from, axes.begin() + from + 1);
  }
  return value.owner().call("transpose", {value}, {{"axes", Ints(axes)}});
}

/// The same call with its channels last, between two transpositions.
Value through_channels_last(const DecomposeContext& ctx) {
  Values inputs = ctx.inputs();
  const int64_t last = inputs[kX].rank() - 1;
  inputs[kX] = with_axis_moved(inputs[kX], 1, last);
  const Value y = ctx.call("quantized_conv", inputs, ctx.arguments({{"channels_last", true}}));
  return with_axis_moved(y, last, 1);
}

void move_channels_last(RewriteContext& ctx) {
  if (!ctx.attr<bool>("channels_last")) {
    ctx.set_output(0, through_channels_last(ctx));
  }
}

/// Convolves in float64, which holds every sum that fits in an int32.
void quantized_conv_decomposition(DecomposeContext& ctx) {
  if (!ctx.attr<bool>("channels_last")) {
    ctx.set_output(0, through_channels_last(ctx));
    return;
  }

  Values inputs = product_inputs(ctx);
  for (const int index : {kXZero, kYZero}) {
    inputs[index] = inputs[index] ? in_shape(inputs[index], {}) : Value();
  }
  if (Value& zero = inputs[kWeightZero]) {
    zero = in_shape(zero, Shape::filled(inputs[kX].rank(), 1).with_size(0, zero.shape().count()));
  }

  const Value sums = ctx.call("conv",
                              {centred(inputs[kX], inputs[kXZero], DType::float64),
                               centred(inputs[kWeight], inputs[kWeightZero], DType::float64)},
                              ctx.arguments());
  ctx.set_output(0, finish_sums(as_dtype(as_dtype(sums, DType::int64), DType::int32), inputs));
}

/// Replaces each start by `count` of them that are `step` apart.
void multiply_starts(std::vector<int64_t>& starts, int64_t count, int64_t step) {
  std::vector<int64_t> result;
  result.reserve(starts.size() * count);
  for (const int64_t start : starts) {
    for (int64_t index = 0; index < count; ++index) {
      result.push_back(start + (index * step));
    }
  }
  starts = std::move(result);
}

/// A convolution as a product whose rows are windows of the padded `x`.
struct Windows {
  explicit Windows(const PrepareContext& ctx)
      : padded(ctx.input(kX).shape()), corner(Shape::filled(padded.size(), 0).extents()) {
    const TensorView weight = ctx.input(kWeight);
    if (!ctx.attr<bool>("channels_last") || ctx.input(kX).count() == 0) {
      decline();
    }

    const int64_t rank = weight.rank() - 2;
    std::vector<Slide> slides;
    for (int64_t axis = 0; axis < rank; ++axis) {
      slides.push_back(slide_along(ctx, axis, rank, padded[axis + 1], weight.size(axis + 2)));
      padded[axis + 1] = slides.back().padded.value();
    }

    const auto groups = ctx.attr<int64_t>("groups");
    const bool is_depthwise = groups > 1 && weight.size(0) == groups && weight.size(1) == 1;
    const bool taps_adjoin = groups == 1 && slides.back().dilation == 1;
    const Extents strides = dense_strides(padded);
    std::vector<int64_t> rows = {0};
    std::vector<int64_t> segments = {0};
    multiply_starts(rows, padded[0], strides[0]);
    for (int64_t axis = 0; axis < rank; ++axis) {
      const Slide& slide = slides[axis];
      const Dim pitch = strides[axis + 1];
      corner[axis + 1] = slide.before.value();
      multiply_starts(rows, slide.output.value(), (pitch * slide.stride).value());
      if (axis + 1 < rank || !taps_adjoin) {
        multiply_starts(segments, weight.size(axis + 2), (pitch * slide.dilation).value());
      }
    }

    const int64_t columns = is_depthwise ? groups : weight.size(0) / groups;
    geometry = {.weights = {.has_filters = true,
                            .groups = is_depthwise ? 1 : groups,
                            .columns = columns,
                            .segment_count = std::ssize(segments),
                            .segment_length = weight.size(1) * (taps_adjoin ? weight.size(-1) : 1),
                            .panel_width = choose_routines(ctx).panel_width},
                .row_starts = std::move(rows),
                .segment_starts = std::move(segments),
                .x_group_stride = weight.size(1),
                .output_row_stride = weight.size(0),
                .output_group_stride = columns,
                .parameter_group_stride = columns,
                .is_depthwise = is_depthwise};
  }

  /// How far a product may read past the last window.
  [[nodiscard]] int64_t slack() const {
    if (geometry.is_depthwise) {
      return geometry.weights.panel_width;
    }
    return geometry.weights.segment_length % kWordBytes == 0 ? 0 : kWordBytes;
  }

  Extents padded;
  Extents corner;
  ProductGeometry geometry = {};
};

class QuantizedConv {
 public:
  explicit QuantizedConv(PrepareContext& ctx) : QuantizedConv(ctx, Windows(ctx)) {}

  void run(KernelContext& ctx) const { product_.run(ctx, x_.data(ctx)); }

 private:
  QuantizedConv(PrepareContext& ctx, Windows windows)
      : x_(ctx, windows.padded, windows.corner, windows.slack()),
        product_(ctx, std::move(windows.geometry)) {}

  StagedBytes x_;
  IntegerProduct product_;
};

}  // namespace

TENON_REGISTER(plugin) {
  add_product_slots(plugin.op("quantized_conv", quantized_conv_shape, product_dtype))
      .doc(
          "Is to `conv` what `quantized_matmul` is to `matmul`. The padding is `x_zero`, and the "
          "inputs from `weight_zero` to `bias` may have an element for each filter.")
      .example("uint8([[[1, 2, 4]]]), uint8([[[2, 3]]])", "int32([[[8, 16]]])")
      .attr("strides", Ints())
      .range(1)
      .attr("dilations", Ints())
      .range(1)
      .attr("pads", Ints())
      .range(0)
      .attr("padding", "explicit")
      .choices("explicit|same_upper|same_lower")
      .attr("groups", 1)
      .range(1)
      .attr("channels_last", false)
      .decompose(quantized_conv_decomposition)
      .kernel<QuantizedConv>("cpu", {.strided = true});

  plugin.rewrite("quantized_conv_channels_last", "quantized_conv", move_channels_last,
                 {.device = "cpu", .stage = stages::kLayout, .takes_symbols = true});
}

}  // namespace tenon::quant
