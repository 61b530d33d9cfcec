// The rule that finds `separable_conv` in convolutions whose channels are last.
#include <algorithm>
#include <optional>
#include <vector>

#include "conv_depthwise.hpp"
#include "separable_conv.hpp"

namespace tenon::nn::separable {
namespace {

using namespace sdk;

/// The sizes of a call, if it is one of float32 images, with some elements and its channels last.
std::optional<Convolution> sizes_of(const std::optional<Node>& call) {
  if (!call || !call->attr<bool>("channels_last") || call->output().dtype() != DType::float32 ||
      call->output().rank() != 4) {
    return std::nullopt;
  }

  const Extents x = call->input(kConvX).shape().extents();
  const Extents y = call->output().shape().extents();
  if (product(x) == 0 || product(y) == 0) {
    return std::nullopt;
  }
  return Convolution(*call, x, call->input(kConvWeight).shape().extents(), y);
}

bool is_pointwise(const std::optional<Convolution>& conv) {
  return conv && conv->groups == 1 &&
         std::ranges::all_of(conv->window.axes, &WindowAxis::is_identity);
}

/// The convolution before a call, if only that call uses it and it adds no residual.
std::optional<Node> inner_conv(const RewriteContext& ctx, const Node& call) {
  const std::optional<Node> conv = ctx.sole_producer(call.input(kConvX), "conv");
  return conv && !conv->input(kConvResidual) ? conv : std::nullopt;
}

void join_convolutions(RewriteContext& ctx) {
  const Node& project = ctx;
  const std::optional<Node> filter = inner_conv(ctx, project);
  const std::optional<Convolution> depthwise = sizes_of(filter);
  if (!filter || !depthwise || !is_depthwise(*depthwise) || !is_pointwise(sizes_of(project))) {
    return;
  }

  std::optional<Node> expand = inner_conv(ctx, *filter);
  if (!is_pointwise(sizes_of(expand))) {
    expand.reset();
  }

  // Each band of rows reads the weights again, which pays only if the hidden layer outweighs them.
  const Value x = (expand ? *expand : *filter).input(kConvX);
  const Dim weights_per_channel = project.output().shape()[3] + (expand ? x.shape()[3] : Dim(0));
  if (depthwise->window.output_pixels < weights_per_channel.value()) {
    return;
  }

  Values inputs(kResidual + 1);
  inputs[kX] = x;
  inputs[kResidual] = project.input(kConvResidual);
  Arguments arguments = conv_arguments(*filter);
  std::erase_if(arguments, [](const Argument& argument) { return argument.name() == "groups"; });

  const auto take = [&](const Node& conv, const Stage& stage) {
    inputs[stage.weight] = conv.input(kConvWeight);
    inputs[stage.bias] = conv.input(kConvBias);
    arguments.emplace_back(stage.low, conv.attr<double>("low"));
    arguments.emplace_back(stage.high, conv.attr<double>("high"));
  };
  if (expand) {
    take(*expand, kExpand);
  }
  take(*filter, kFilter);
  take(project, kProject);
  ctx.set_output(0, ctx.call("separable_conv", inputs, arguments));
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.rewrite("separable_conv", "conv", join_convolutions, {.device = "cpu", .stage = 40});
}

}  // namespace tenon::nn::separable
