#include "separable_conv.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>

#include "activation/activation.hpp"
#include "conv/conv.hpp"

namespace tenon::nn::separable {
namespace {

using namespace sdk;

constexpr int64_t kImageRank = 4;

void separable_shape(ShapeContext& ctx) {
  for (const Stage& stage : kStages) {
    require(!std::isnan(ctx.attr<double>(stage.low)) && !std::isnan(ctx.attr<double>(stage.high)),
            "'", stage.low, "' and '", stage.high, "' must not be NaN");
    activation_of(ctx, stage.activation);
  }
  require(ctx.has_input(kExpansion) || !ctx.has_input(kExpansionBias),
          "'expansion_bias' needs an 'expansion'");

  const Dim any = Dim::unknown();
  const Shape x = ctx.unify_input(kX, Shape::filled(kImageRank, any), "'x' must have rank 4");
  const int64_t axis = channel_axis(ctx, kImageRank);
  const Dim expanded = ctx.has_input(kExpansion)
                           ? ctx.unify_input(kExpansion, {any, x[axis], 1, 1},
                                             "'expansion' must be (hidden, channels, 1, 1)")[0]
                           : x[axis];
  const Shape depthwise = ctx.unify_input(kDepthwise, {expanded, 1, any, any},
                                          "'depthwise' must be (hidden, 1, height, width)");
  const Shape pointwise = ctx.unify_input(kPointwise, {any, depthwise[0], 1, 1},
                                          "'pointwise' must be (filters, hidden, 1, 1)");
  require(!pointwise[1].is(0), "'depthwise' must have at least one filter");

  for (const Stage& stage : kStages) {
    if (ctx.has_input(stage.bias)) {
      ctx.unify_input(stage.bias, {stage.weight == kPointwise ? pointwise[0] : pointwise[1]},
                      "a bias must have one element per filter");
    }
  }

  const auto with_pixels = [&](const Shape& image) {
    for (const int64_t spatial : {first_spatial_axis(ctx), first_spatial_axis(ctx) + 1}) {
      require(!image[spatial].is(0), "the images must have pixels");
    }
    return image;
  };
  const Shape y = with_pixels(windowed_shape(ctx, with_pixels(x), depthwise.slice(2, kImageRank)))
                      .with_size(axis, pointwise[0]);
  ctx.set_output(0, ctx.has_input(kResidual)
                        ? ctx.unify_input(kResidual, y, "'residual' must have the output's shape")
                        : y);
}

void separate(DecomposeContext& ctx) {
  const auto convolve = [&](Value x, const Stage& stage, Arguments arguments, Value residual = {}) {
    arguments.emplace_back("low", ctx.attr<double>(stage.low));
    arguments.emplace_back("high", ctx.attr<double>(stage.high));
    return call_steps(
        activation_of(ctx, stage.activation),
        ctx.call("conv", {x, ctx.input(stage.weight), ctx.input(stage.bias), residual}, arguments));
  };

  const Arguments layout = {{"channels_last", ctx.attr<bool>("channels_last")}};
  const Arguments windows =
      conv_arguments(ctx, {{"groups", ctx.input(kDepthwise).shape()[0].value()}});
  const Value hidden =
      ctx.input(kExpansion) ? convolve(ctx.input(kX), kExpand, layout) : ctx.input(kX);
  ctx.set_output(
      0, convolve(convolve(hidden, kFilter, windows), kProject, layout, ctx.input(kResidual)));
}

OperatorBuilder& add_separable(Plugin& plugin, const char* name, DTypeSet dtypes) {
  OperatorBuilder& op = plugin.op(name, separable_shape, promote_inputs);
  op.example(
        "[[[[1., 2., 3.]]]], [[[[1., 1.]]], [[[1., -1.]]]], [[[[1.]], [[0.5]]]], "
        "[[[[1.]]], [[[10.]]]]",
        "[[[[-2., 0.]]]]")
      .input("x", dtypes)
      .input("depthwise", dtypes)
      .input("pointwise", dtypes);
  for (const char* input :
       {"expansion", "depthwise_bias", "pointwise_bias", "expansion_bias", "residual"}) {
    op.input(input, dtypes).optional();
  }

  add_window_attributes(op.output("y"), /*may_crop=*/true).decompose(separate);
  for (const Stage& stage : kStages) {
    constexpr double kInfinity = std::numeric_limits<double>::infinity();
    op.attr(stage.low, -kInfinity).attr(stage.high, kInfinity);
  }
  return op;
}

}  // namespace

TENON_REGISTER(plugin) {
  add_separable(plugin, "separable_conv", kFloats)
      .doc(
          "Convolves images with an optional 1x1 expansion, a filter per channel, and 1x1 "
          "filters.");

  OperatorBuilder& activated = add_separable(plugin, "activated_separable_conv", DType::float32);
  activated.doc("Does what `separable_conv` does, with an activation after each of its stages.")
      .internal();
  for (const Stage& stage : kStages) {
    activated.attr(stage.activation, Floats());
  }
}

}  // namespace tenon::nn::separable
