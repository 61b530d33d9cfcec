// The rule that finds `separable_conv` in convolutions whose channels are last.
#include <algorithm>
#include <optional>
#include <vector>

#include "activation/activation.hpp"
#include "conv/conv.hpp"
#include "separable_conv.hpp"

namespace tenon::nn::separable {
namespace {

using namespace sdk;

constexpr int64_t kRank = 4;

/// Whether it is a call on float32 images, with some elements and its channels last.
bool takes_images(const std::optional<Node>& conv) {
  return conv && conv->attr<bool>("channels_last") && conv->output().dtype() == DType::float32 &&
         conv->output().rank() == kRank && surely_less(0, conv->input(kConvX).shape().count()) &&
         surely_less(0, conv->output().shape().count());
}

Dim tap_count(const Node& conv) { return conv.input(kConvWeight).shape().slice(2, kRank).count(); }

bool is_pointwise(const std::optional<Node>& conv) {
  const auto all_are = [&](const char* list, int64_t number) {
    return std::ranges::all_of(conv->attr<Ints>(list),
                               [number](int64_t item) { return item == number; });
  };
  return takes_images(conv) && conv->attr<int64_t>("groups") == 1 && tap_count(*conv).is(1) &&
         all_are("strides", 1) && all_are("pads", 0);
}

bool is_depthwise(const std::optional<Node>& conv) {
  if (!takes_images(conv)) {
    return false;
  }
  const auto groups = conv->attr<int64_t>("groups");
  return groups > 1 && conv->input(kConvX).shape().back().is(groups) &&
         conv->output().shape().back().is(groups);
}

/// The convolution before a call, if only that call uses it and it adds no residual.
std::optional<Node> inner_conv(const RewriteContext& ctx, const Node& call) {
  const std::optional<Node> conv = conv_before(ctx, call.input(kConvX));
  return conv && ctx.use_count(conv->output()) == 1 && !conv->input(kConvResidual) ? conv
                                                                                   : std::nullopt;
}

void join_convolutions(RewriteContext& ctx) {
  const Node& project = ctx;
  const std::optional<Node> filter = inner_conv(ctx, project);
  if (!filter || !is_depthwise(filter) || !is_pointwise(project)) {
    return;
  }

  std::optional<Node> expand = inner_conv(ctx, *filter);
  if (!is_pointwise(expand)) {
    expand.reset();
  }

  // Each band of rows reads the weights again, which pays only if the hidden layer outweighs them.
  const Value x = (expand ? *expand : *filter).input(kConvX);
  const Dim weights_per_channel = project.output().shape()[3] + (expand ? x.shape()[3] : Dim(0));
  if (ctx.is_less(filter->output().shape().slice(1, kRank - 1).count(), weights_per_channel)) {
    return;
  }

  Values inputs(kResidual + 1);
  inputs[kX] = x;
  inputs[kResidual] = project.input(kConvResidual);
  Arguments arguments = conv_arguments(*filter);
  std::erase_if(arguments, [](const Argument& argument) { return argument.name() == "groups"; });

  Arguments activations;
  const auto take = [&](const Node& conv, const Stage& stage) {
    inputs[stage.weight] = conv.input(kConvWeight);
    inputs[stage.bias] = conv.input(kConvBias);
    arguments.emplace_back(stage.low, conv.attr<double>("low"));
    arguments.emplace_back(stage.high, conv.attr<double>("high"));
    if (const Activation steps = activation_of(conv); !steps.empty()) {
      activations.push_back(activation_argument(steps, stage.activation));
    }
  };
  if (expand) {
    take(*expand, kExpand);
  }
  take(*filter, kFilter);
  take(project, kProject);

  arguments.insert(arguments.end(), activations.begin(), activations.end());
  const char* op = activations.empty() ? "separable_conv" : "activated_separable_conv";
  ctx.set_output(0, ctx.call(op, inputs, arguments));
}

}  // namespace

TENON_REGISTER(plugin) {
  for (const char* op : {"conv", "activated_conv"}) {
    plugin.rewrite("separable_conv", op, join_convolutions,
                   {.device = "cpu", .stage = stages::kJoining, .takes_symbols = true});
  }
}

}  // namespace tenon::nn::separable
