// The kernel that runs oneDNN, for the gradient of a convolution's weight.
#include "conv/conv.hpp"

#include <algorithm>
#include <array>
#include <functional>

#include "conv/conv_staging.hpp"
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

onednn::Primitive make_weight_gradient(PrepareContext& ctx) {
  const TensorView weight = ctx.output(0);
  const Convolution conv(ctx, ctx.input(1).shape(), weight.shape(), ctx.input(0).shape());
  if (!suits_onednn(conv)) {
    decline();
  }

  // Several groups split the weight's first axis.
  Extents grouped;
  if (conv.groups > 1) {
    grouped.push_back(conv.groups);
  }
  grouped.push_back(conv.filters / conv.groups);
  grouped.append(weight.shape().subspan(1));

  const auto describe = [&](const dnnl::engine& engine, const dnnl::primitive_attr& attributes) {
    const dnnl::memory::desc x =
        channels_last_layout(conv.batch, conv.channels, per_spatial_axis(conv, &WindowAxis::input));
    const dnnl::memory::desc y =
        channels_last_layout(conv.batch, conv.filters, per_spatial_axis(conv, &WindowAxis::output));
    const dnnl::memory::desc filters = onednn::any_layout(grouped);
    const dnnl::memory::dims strides = per_spatial_axis(conv, &WindowAxis::stride);
    const dnnl::memory::dims gaps =
        per_spatial_axis(conv, [](const WindowAxis& axis) { return axis.dilation - 1; });
    const dnnl::memory::dims before = per_spatial_axis(conv, &WindowAxis::before);
    const dnnl::memory::dims after = per_spatial_axis(conv, &WindowAxis::after);

    const dnnl::convolution_forward::primitive_desc hint(engine, dnnl::prop_kind::forward_training,
                                                         kDirect, x, filters, y, strides, gaps,
                                                         before, after);
    return dnnl::convolution_backward_weights::primitive_desc(
        engine, kDirect, x, filters, y, strides, gaps, before, after, hint, attributes);
  };
  return {ctx, describe, grouped};
}

class OneDnnWeightGradient {
 public:
  explicit OneDnnWeightGradient(PrepareContext& ctx)
      : primitive_(make_weight_gradient(ctx)), upstream_(ctx, 0), x_(ctx, 1) {}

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
  plugin.kernel<OneDnnWeightGradient>(
      "conv_weight_gradient", "cpu",
      {.dtypes = DType::float32, .strided = true, .priority = kOneDnnPriority});
}

}  // namespace tenon::nn
