#include "conv.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <span>
#include <string_view>
#include <vector>

#include "conv_loop.hpp"
#include "conv_padding.hpp"

namespace tenon::nn {

using namespace sdk;

namespace {

constexpr double kUnbounded = std::numeric_limits<double>::infinity();

/// The gradient before the bounds. The sum is computed again, so that other calls need not save it.
Value unclipped_upstream(const GradientContext& ctx) {
  if (!is_clipped(ctx)) {
    return ctx.upstream();
  }

  const Value sum = ctx.call("conv", ctx.inputs(), conv_arguments(ctx));
  const auto number = [&](double value) { return ctx.scalar(value, sum.dtype()); };
  const Value clipped =
      ctx.call("clip", {sum, number(ctx.attr<double>("low")), number(ctx.attr<double>("high"))});
  return ctx.call("where", {ctx.call("equal", {sum, clipped}), ctx.upstream(), number(0)});
}

void conv_gradient(GradientContext& ctx) {
  const Value upstream = unclipped_upstream(ctx);
  const Value x = ctx.input(kConvX);
  const Value weight = ctx.input(kConvWeight);
  const Arguments arguments = conv_arguments(ctx);

  if (ctx.wants(kConvX)) {
    ctx.set_gradient(kConvX, ctx.call("conv_input_gradient", {upstream, weight, x}, arguments));
  }
  if (ctx.wants(kConvWeight)) {
    ctx.set_gradient(kConvWeight,
                     ctx.call("conv_weight_gradient", {upstream, x, weight}, arguments));
  }
  if (ctx.wants(kConvBias)) {
    ctx.set_gradient(kConvBias, sum_per_channel(ctx, upstream));
  }
  ctx.set_gradient(kConvResidual, upstream);
}

template <typename T>
void conv_loop(KernelContext& ctx) {
  const TensorView output = ctx.output(0);
  const Convolution conv(ctx, ctx.input(kConvX).shape(), ctx.input(kConvWeight).shape(),
                         output.shape());
  const T* x = ctx.input(kConvX).data<T>();
  const T* weight = ctx.input(kConvWeight).data<T>();
  T* y = output.data<T>();

  sum_products<ConvTensor::y>(conv, x, weight, std::span<T>(y, output.count()), ctx.threads());
  if (conv.channels > 0) {
    std::vector<T> terms(conv.filters * conv.window.tap_count);
    find_padding_terms(weight, conv.filters, conv.channels / conv.groups, conv.window.tap_count,
                       terms.data());
    add_padding_terms(conv, terms.data(), conv.channels_last, y);
  }

  const T* bias = ctx.has_input(kConvBias) ? ctx.input(kConvBias).data<T>() : nullptr;
  const T* residual = ctx.has_input(kConvResidual) ? ctx.input(kConvResidual).data<T>() : nullptr;
  const Clip<T> clip(ctx);
  const int64_t filter_stride = conv.channels_last ? 1 : conv.window.output_pixels;
  for (int64_t index = 0; index < output.count(); ++index) {
    y[index] += bias == nullptr ? 0 : bias[index / filter_stride % conv.filters];
    y[index] = clip(y[index] + (residual == nullptr ? 0 : residual[index]));
  }
}

}  // namespace

OperatorBuilder& add_conv_attributes(OperatorBuilder& op) {
  return add_window_attributes(op, /*may_crop=*/true).attr("groups", 1).range(1);
}

OperatorBuilder& add_conv_schema(OperatorBuilder& op, DTypeSet dtypes) {
  op.input("x", dtypes)
      .input("weight", kFloats)
      .input("bias", dtypes)
      .optional()
      .input("residual", dtypes)
      .optional()
      .output("y");
  return add_conv_attributes(op).attr("low", -kUnbounded).attr("high", kUnbounded);
}

void conv_shape(ShapeContext& ctx) {
  require(!std::isnan(ctx.attr<double>("low")) && !std::isnan(ctx.attr<double>("high")),
          "'low' and 'high' must not be NaN");

  Shape y = convolved_shape(ctx, kConvX, kConvWeight);
  if (ctx.has_input(kConvBias)) {
    Dim& filters = y[channel_axis(ctx, y.rank())];
    filters = ctx.unify_input(kConvBias, {filters}, "'bias' must have one element per filter")[0];
  }
  if (ctx.has_input(kConvResidual)) {
    y = ctx.unify_input(kConvResidual, y, "'residual' must have the output's shape");
  }
  ctx.set_output(0, y);
}

Arguments conv_arguments(const Node& call, const Arguments& changes) {
  constexpr std::array<std::string_view, 6> kNames = {"strides", "pads",          "dilations",
                                                      "padding", "channels_last", "groups"};
  Arguments arguments = call.arguments(changes);
  std::erase_if(arguments, [&](const Argument& argument) {
    return std::ranges::find(kNames, argument.name()) == kNames.end();
  });
  return arguments;
}

void unify_conv_ranks(ShapeContext& ctx, int x_input, int weight_input) {
  const int64_t rank = ctx.input(ctx.has_rank(x_input) ? x_input : weight_input).rank();
  require(rank > 2, "'x' must have a batch axis, a channel axis and a spatial axis, but has rank ",
          rank);
  for (const int input : {x_input, weight_input}) {
    if (!ctx.has_rank(input) || ctx.input(input).rank() != rank) {
      ctx.unify_input(input, Shape::filled(rank, Dim::unknown()),
                      "'weight' must have the rank of 'x'");
    }
  }
}

void require_whole_groups(const Attributes& call, Dim count, const char* what) {
  const auto groups = call.attr<int64_t>("groups");
  require(!count.is_known() || count.value() % groups == 0, count, " ", what,
          " do not divide into ", groups, " groups");
}

Shape convolved_shape(ShapeContext& ctx, int x_input, int weight_input) {
  constexpr const char* kRule =
      "'x' must have as many channels as axis 1 of 'weight' times 'groups'";

  unify_conv_ranks(ctx, x_input, weight_input);
  const Shape x = ctx.input(x_input);
  const Shape weight = ctx.input(weight_input);
  const int64_t axis = channel_axis(ctx, x.rank());
  require_whole_groups(ctx, x[axis], "channels");
  require_whole_groups(ctx, weight[0], "filters");

  // Of the two ways to state it, this takes the one that can bind a symbol.
  const auto groups = ctx.attr<int64_t>("groups");
  if (weight[1].is_known()) {
    ctx.unify(x[axis], weight[1] * groups, kRule);
  } else {
    ctx.unify(weight[1], floor_divide(x[axis], groups), kRule);
  }
  return windowed_shape(ctx, x, weight.slice(2, x.rank())).with_size(axis, weight[0]);
}

Value sum_per_channel(const BuildContext& ctx, Value batch) {
  Extents axes;
  for (int64_t axis = 0; axis < batch.rank(); ++axis) {
    if (axis != channel_axis(ctx, batch.rank())) {
      axes.push_back(axis);
    }
  }
  return ctx.call("sum", {batch}, {{"axes", axes}});
}

TENON_REGISTER(plugin) {
  OperatorBuilder& op = plugin.op("conv", conv_shape, promote_inputs);
  add_conv_schema(op, kFloats)
      .doc("Slides filters over the spatial axes, adds a bias and a residual, and clips the sum.")
      .example("[[[1., 2., 3., 4.]]], [[[1., 10.]]], [0.5], pads=[1, 0]",
               "[[[10.5, 21.5, 32.5, 43.5]]]")
      .gradient(conv_gradient, {"x", "weight", "bias", "residual"})
      .kernel("cpu", conv_loop<float>, {.dtypes = DType::float32, .priority = kLoopPriority})
      .kernel("cpu", conv_loop<double>, {.dtypes = DType::float64, .priority = kLoopPriority})
      .decompose(compute_in_float32);
}

}  // namespace tenon::nn
