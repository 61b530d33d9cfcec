// The kernels that run oneDNN: for the convolutions that Tenon's own algorithms leave, and for
// gradients.
#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <optional>

#include "conv/conv_kernel.hpp"
#include "conv/conv_padding.hpp"
#include "onednn/primitive.hpp"

namespace tenon::nn {
namespace {

using namespace sdk;

constexpr dnnl::algorithm kDirect = dnnl::algorithm::convolution_direct;

/// oneDNN takes up to three spatial axes and counts in 32 bits, and not all of its kernels expect a
/// window to miss the input.
bool suits_onednn(const Convolution& conv) {
  constexpr int64_t kLargestStep = 1024;
  const auto is_ordinary = [](const WindowAxis& axis) {
    const int64_t reach = (axis.size - 1) * axis.dilation;
    return axis.input > 0 && axis.output > 0 && axis.dilation <= axis.input &&
           std::max(axis.stride, axis.dilation) <= kLargestStep &&
           std::min(axis.before, axis.after) >= 0 && std::max(axis.before, axis.after) <= reach;
  };
  return conv.window.axes.size() <= 3 && std::min({conv.batch, conv.channels, conv.filters}) > 0 &&
         std::ranges::all_of(conv.window.axes, is_ordinary);
}

template <typename Pick>
dnnl::memory::dims per_spatial_axis(const Convolution& conv, const Pick& pick) {
  dnnl::memory::dims numbers;
  for (const WindowAxis& axis : conv.window.axes) {
    numbers.push_back(std::invoke(pick, axis));
  }
  return numbers;
}

/// oneDNN lists the channels second wherever they lie in memory.
dnnl::memory::desc channels_last_layout(int64_t batch, int64_t channels, dnnl::memory::dims sizes) {
  using Tag = dnnl::memory::format_tag;
  constexpr std::array kTags = {Tag::nwc, Tag::nhwc, Tag::ndhwc};

  const Tag tag = kTags[sizes.size() - 1];
  sizes.insert(sizes.begin(), {batch, channels});
  return {sizes, dnnl::memory::data_type::f32, tag};
}

/// The weight, with its first axis split into groups if there are several.
onednn::Weights grouped_weights(const TensorView& weight, int64_t groups,
                                std::optional<int> input) {
  onednn::Weights weights{.input = input, .shape = {}};
  if (groups > 1) {
    weights.shape.push_back(groups);
  }
  weights.shape.push_back(weight.size(0) / groups);
  weights.shape.append(weight.shape().subspan(1));
  return weights;
}

/// A convolution in oneDNN's terms.
struct OneDnnGeometry {
  OneDnnGeometry(const Convolution& conv, const onednn::Weights& weights) {
    if (!suits_onednn(conv)) {
      decline();
    }
    x = channels_last_layout(conv.batch, conv.channels, per_spatial_axis(conv, &WindowAxis::input));
    y = channels_last_layout(conv.batch, conv.filters, per_spatial_axis(conv, &WindowAxis::output));
    weight = onednn::any_layout(weights.shape);
    strides = per_spatial_axis(conv, &WindowAxis::stride);
    gaps = per_spatial_axis(conv, [](const WindowAxis& axis) { return axis.dilation - 1; });
    before = per_spatial_axis(conv, &WindowAxis::before);
    after = per_spatial_axis(conv, &WindowAxis::after);
  }

  dnnl::memory::desc x;
  dnnl::memory::desc y;
  dnnl::memory::desc weight;
  dnnl::memory::dims strides;
  dnnl::memory::dims gaps;
  dnnl::memory::dims before;
  dnnl::memory::dims after;
};

onednn::Primitive make_convolution(PrepareContext& ctx, const Convolution& conv) {
  const onednn::Weights weights = grouped_weights(ctx.input(kConvWeight), conv.groups, kConvWeight);
  const auto describe = [&](const dnnl::engine& engine, const dnnl::primitive_attr& attributes) {
    const OneDnnGeometry in(conv, weights);
    const dnnl::memory::desc bias = ctx.has_input(kConvBias)
                                        ? onednn::layout(Extents{conv.filters}, Extents{1})
                                        : dnnl::memory::desc();
    return dnnl::convolution_forward::primitive_desc(
        engine, dnnl::prop_kind::forward_inference, kDirect, in.x, in.weight, bias, in.y,
        in.strides, in.gaps, in.before, in.after, attributes);
  };
  return {ctx, describe, weights};
}

/// Makes one of the two backward primitives, each of which wants a forward one as a hint.
template <typename Backward>
onednn::Primitive make_backward(PrepareContext& ctx, const Convolution& conv,
                                const onednn::Weights& weights) {
  const auto describe = [&](const dnnl::engine& engine, const dnnl::primitive_attr& attributes) {
    const OneDnnGeometry in(conv, weights);
    const dnnl::convolution_forward::primitive_desc hint(engine, dnnl::prop_kind::forward_training,
                                                         kDirect, in.x, in.weight, in.y, in.strides,
                                                         in.gaps, in.before, in.after);
    return typename Backward::primitive_desc(engine, kDirect, in.x, in.weight, in.y, in.strides,
                                             in.gaps, in.before, in.after, hint, attributes);
  };
  return {ctx, describe, weights};
}

void pack_padding_terms(Filters filters, const float* weight, float* terms, Threads /*threads*/) {
  find_padding_terms(weight, filters.count, filters.channels, filters.taps, terms);
}

class OneDnnConv {
 public:
  static constexpr const char* kName = "onednn";

  static bool suits(const Convolution& conv) { return suits_onednn(conv); }

  OneDnnConv(PrepareContext& ctx, const Convolution& conv)
      : primitive_(make_convolution(ctx, conv)),
        has_epilogue_(ctx.has_input(kConvResidual) || is_clipped(ctx)) {
    const auto is_padded = [](const WindowAxis& axis) { return axis.before + axis.after > 0; };
    if (std::ranges::any_of(conv.window.axes, is_padded)) {
      padding_terms_.emplace(ctx, kConvWeight, "conv padding", conv.filters * conv.window.tap_count,
                             pack_padding_terms);
    }
  }

  void run(KernelContext& ctx, const Convolution& conv, const ConvOperands& operands) const {
    primitive_.run(ctx, {{DNNL_ARG_SRC, operands.x},
                         {DNNL_ARG_BIAS, operands.bias},
                         {DNNL_ARG_DST, operands.output}});
    if (padding_terms_) {
      add_padding_terms(conv, padding_terms_->get(ctx), /*channels_last=*/true, operands.output);
    }
    if (!has_epilogue_) {
      return;
    }

    // oneDNN's own post-ops would clip a NaN to a bound.
    const auto finish = [&](int64_t begin, int64_t end) {
      const ConvOperands own = operands;
      const Clip<float> clip(ctx);
      for (int64_t index = begin; index < end; ++index) {
        const float residual = own.residual == nullptr ? 0 : own.residual[index];
        own.output[index] = clip(own.output[index] + residual);
      }
    };
    ctx.threads().parallel_for(ctx.output(0).count(), kParallelGrain, finish);
  }

 private:
  onednn::Primitive primitive_;
  bool has_epilogue_;
  std::optional<PackedWeight> padding_terms_;
};

class OneDnnInputGradient {
 public:
  explicit OneDnnInputGradient(PrepareContext& ctx)
      : primitive_(make_backward<dnnl::convolution_backward_data>(
            ctx, {ctx, ctx.output(0).shape(), ctx.input(1).shape(), ctx.input(0).shape()},
            grouped_weights(ctx.input(1), ctx.attr<int64_t>("groups"), 1))),
        upstream_(ctx, 0),
        output_(ctx) {}

  void run(KernelContext& ctx) const {
    primitive_.run(
        ctx, {{DNNL_ARG_DIFF_DST, upstream_.get(ctx)}, {DNNL_ARG_DIFF_SRC, output_.get(ctx)}});
    output_.finish(ctx);
  }

 private:
  onednn::Primitive primitive_;
  StagedInput upstream_;
  StagedOutput output_;
};

class OneDnnWeightGradient {
 public:
  explicit OneDnnWeightGradient(PrepareContext& ctx)
      : primitive_(make_backward<dnnl::convolution_backward_weights>(
            ctx, {ctx, ctx.input(1).shape(), ctx.output(0).shape(), ctx.input(0).shape()},
            grouped_weights(ctx.output(0), ctx.attr<int64_t>("groups"), std::nullopt))),
        upstream_(ctx, 0),
        x_(ctx, 1) {}

  void run(KernelContext& ctx) const {
    primitive_.run(ctx, {{DNNL_ARG_DIFF_DST, upstream_.get(ctx)}, {DNNL_ARG_SRC, x_.get(ctx)}});
  }

 private:
  onednn::Primitive primitive_;
  StagedInput upstream_;
  StagedInput x_;
};

}  // namespace

TENON_REGISTER(plugin) {
  const KernelOptions options{
      .dtypes = DType::float32, .strided = true, .priority = kOneDnnPriority};
  ConvKernel<OneDnnConv>::add_to(plugin, kOneDnnPriority);
  plugin.kernel<OneDnnInputGradient>("conv_input_gradient", "cpu", options);
  plugin.kernel<OneDnnWeightGradient>("conv_weight_gradient", "cpu", options);
}

}  // namespace tenon::nn
