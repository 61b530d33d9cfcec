#include <cstdint>
#include <tenon/plugin.hpp>
#include <vector>

#include "conv.hpp"

namespace tenon::nn {
namespace {

using namespace sdk;

/// One spatial axis of a transposed convolution.
struct TransposedAxis {
  WindowAxis steps;

  /// What the windows cover together, and that with the output padding.
  Dim covered;
  Dim uncropped;

  Dim output;

  /// Whether `pads` crops the output. Else the output's size tells how much is cropped.
  bool is_explicit;
};

TransposedAxis transposed_axis(const Attributes& call, const Shape& x, const Shape& weight,
                               int64_t axis) {
  const int64_t rank = x.rank() - 2;
  const WindowAxis steps = declared_axis(call, axis, rank);
  const Dim input = x[first_spatial_axis(call) + axis];
  const Dim covered = ((input - 1) * steps.stride) + window_span(weight[2 + axis], steps.dilation);
  const Dim uncropped = covered + list_entry(call, "output_padding", rank, axis, 0);

  const bool has_sizes = !call.attr<Ints>("output_sizes").empty();
  const bool is_explicit = !has_sizes && has_explicit_padding(call);
  const Dim output = has_sizes     ? list_entry(call, "output_sizes", rank, axis, 0)
                     : is_explicit ? uncropped - steps.before - steps.after
                                   : input * steps.stride;
  require(!surely_less(output, 0), "'pads' crop more than the ", uncropped,
          " elements of spatial axis ", axis);
  return {.steps = steps,
          .covered = covered,
          .uncropped = uncropped,
          .output = output,
          .is_explicit = is_explicit};
}

void conv_transpose_shape(ShapeContext& ctx) {
  unify_conv_ranks(ctx, kConvX, kConvWeight);
  const Shape x = ctx.input(kConvX);
  const Shape weight = ctx.input(kConvWeight);
  const int64_t channels = channel_axis(ctx, x.rank());
  require_whole_groups(
      ctx,
      ctx.unify(weight[0], x[channels], "'x' must have as many channels as axis 0 of 'weight'"),
      "channels");

  Shape y = x.with_size(channels, weight[1] * ctx.attr<int64_t>("groups"));
  if (ctx.has_input(kConvBias)) {
    y[channels] = ctx.unify_input(kConvBias, {y[channels]},
                                  "'bias' must have one element per output channel")[0];
  }
  for (int64_t axis = 0; axis + 2 < x.rank(); ++axis) {
    y[first_spatial_axis(ctx) + axis] = transposed_axis(ctx, x, weight, axis).output;
  }
  ctx.set_output(0, y);
}

/// The attributes of the convolution that leads from the output back to the shape of `x`.
Arguments forward_arguments(const BuildContext& ctx) {
  const Shape x = ctx.input(kConvX).shape();
  const int64_t rank = x.rank() - 2;

  std::vector<int64_t> pads(2 * rank);
  for (int64_t index = 0; index < rank; ++index) {
    const TransposedAxis axis = transposed_axis(ctx, x, ctx.input(kConvWeight).shape(), index);
    pads[index] = axis.is_explicit
                      ? axis.steps.before
                      : padding_before(ctx, max(axis.uncropped - axis.output, 0).value());

    // A margin of less than one stride holds no further window, and needs no cropping.
    const int64_t after = (axis.covered - axis.output - pads[index]).value();
    pads[rank + index] = after < 0 && -after < axis.steps.stride ? 0 : after;
  }
  return conv_arguments(ctx, {{"pads", Ints(pads)}, {"padding", "explicit"}});
}

void decompose_conv_transpose(DecomposeContext& ctx) {
  const Value x = ctx.input(kConvX);
  if (kHalves.contains(x.dtype())) {
    compute_in_float32(ctx);
    return;
  }

  const Shape shape = ctx.output().shape();
  Value y = ctx.call("broadcast_to", {ctx.scalar(0, x.dtype()), ctx.sizes(shape)});
  if (!x.shape().count().is(0) && !shape.count().is(0)) {
    y = ctx.call("conv_input_gradient", {x, ctx.input(kConvWeight), y}, forward_arguments(ctx));
  }

  if (const Value bias = ctx.input(kConvBias)) {
    const int64_t axis = channel_axis(ctx, shape.size());
    const Shape per_channel = Shape::filled(shape.size(), 1).with_size(axis, shape[axis]);
    y = y + ctx.call("reshape", {bias, ctx.sizes(per_channel)});
  }
  ctx.set_output(0, y);
}

void conv_transpose_gradient(GradientContext& ctx) {
  const Value x = ctx.input(kConvX);
  const Value weight = ctx.input(kConvWeight);
  if (ctx.wants(kConvBias)) {
    ctx.set_gradient(kConvBias, sum_per_channel(ctx, ctx.upstream()));
  }
  if (x.shape().count().is(0) || ctx.output().shape().count().is(0)) {
    return;
  }

  const Arguments arguments = forward_arguments(ctx);
  if (ctx.wants(kConvX)) {
    ctx.set_gradient(kConvX, ctx.call("conv", {ctx.upstream(), weight}, arguments));
  }
  if (ctx.wants(kConvWeight)) {
    ctx.set_gradient(kConvWeight,
                     ctx.call("conv_weight_gradient", {x, ctx.upstream(), weight}, arguments));
  }
}

}  // namespace

TENON_REGISTER(plugin) {
  OperatorBuilder& op = plugin.op("conv_transpose", conv_transpose_shape, promote_inputs);
  op.doc("Spreads each element over a window of the output, as the transpose of `conv` does.")
      .example("[[[1., 2.]]], [[[1., 10.]]], [0.5], strides=[2]", "[[[1.5, 10.5, 2.5, 20.5]]]")
      .input("x", kFloats)
      .input("weight", kFloats)
      .input("bias", kFloats)
      .optional()
      .output("y");
  add_conv_attributes(op)
      .attr("output_padding", Ints())
      .range(0)
      .attr("output_sizes", Ints())
      .range(0)
      .gradient(conv_transpose_gradient, {"x", "weight"})
      .decompose(decompose_conv_transpose);
}

}  // namespace tenon::nn
