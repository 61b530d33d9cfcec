#pragma once

#include <cstdint>
#include <string_view>
#include <tenon/plugin.hpp>

#include "activation/activation.hpp"
#include "conv.hpp"
#include "conv_operands.hpp"
#include "conv_staging.hpp"
#include "window/sweep.hpp"

/// The kernels of the float32 algorithms. An algorithm has a `kName`, a static `suits(conv, way)`,
/// a constructor from `(ctx, conv, way)` and a `run(ctx, conv, operands)`. It sees no empty tensor.
namespace tenon::nn {

/// The call's convolution, if an algorithm is to take it; else the kernel declines. The runtime's
/// option "nn.conv.skip" lists algorithms to leave out, such as "winograd,depthwise".
template <typename Algorithm>
Convolution admit_conv(const sdk::PrepareContext& ctx, Direction way) {
  const sdk::Ints input = ctx.input(0).shape();
  const sdk::Ints output = ctx.output(0).shape();
  const bool is_forward = way == Direction::forward;
  Convolution conv(ctx, is_forward ? input : output, ctx.input(kConvWeight).shape(),
                   is_forward ? output : input);

  const bool is_skipped =
      ctx.option("nn.conv.skip").value_or("").find(Algorithm::kName) != std::string_view::npos;
  if (sdk::product(input) == 0 || sdk::product(output) == 0 || is_skipped ||
      !Algorithm::suits(conv, way)) {
    sdk::decline();
  }
  ctx.log(sdk::LogLevel::debug,
          sdk::to_text(is_forward ? "conv" : "conv_input_gradient", " runs ", Algorithm::kName));
  return conv;
}

/// For `conv` and `activated_conv`.
template <typename Algorithm>
class ConvKernel {
 public:
  explicit ConvKernel(sdk::PrepareContext& ctx)
      : conv_(admit_conv<Algorithm>(ctx, Direction::forward)),
        algorithm_(ctx, conv_, Direction::forward),
        x_(ctx, kConvX),
        bias_(ctx, kConvBias),
        residual_(ctx, kConvResidual),
        output_(ctx),
        clip_(ctx),
        activation_(activation_of(ctx)) {}

  void run(sdk::KernelContext& ctx) const {
    algorithm_.run(ctx, conv_,
                   {.x = x_.get(ctx),
                    .bias = bias_.get(ctx),
                    .residual = residual_.get(ctx),
                    .output = output_.get(ctx),
                    .low = clip_.low,
                    .high = clip_.high,
                    .activation = activation_});
    output_.finish(ctx);
  }

  static void add_to(sdk::Plugin& plugin, ConvPriority priority) {
    for (const char* op : {"conv", "activated_conv"}) {
      plugin.kernel<ConvKernel>(
          op, "cpu", {.dtypes = sdk::DType::float32, .strided = true, .priority = priority});
    }
  }

 private:
  Convolution conv_;
  Algorithm algorithm_;
  StagedInput x_;
  StagedInput bias_;
  StagedInput residual_;
  StagedOutput output_;
  Clip<float> clip_;
  Activation activation_;
};

/// For `conv_input_gradient`, and so for `conv_transpose`.
template <typename Algorithm>
class TransposedConvKernel {
 public:
  explicit TransposedConvKernel(sdk::PrepareContext& ctx)
      : conv_(admit_conv<Algorithm>(ctx, Direction::transposed)),
        algorithm_(ctx, conv_, Direction::transposed),
        upstream_(ctx, 0),
        output_(ctx) {}

  void run(sdk::KernelContext& ctx) const {
    algorithm_.run(ctx, conv_, {.x = upstream_.get(ctx), .output = output_.get(ctx)});
    output_.finish(ctx);
  }

  static void add_to(sdk::Plugin& plugin, ConvPriority priority) {
    plugin.kernel<TransposedConvKernel>(
        "conv_input_gradient", "cpu",
        {.dtypes = sdk::DType::float32, .strided = true, .priority = priority});
  }

 private:
  Convolution conv_;
  Algorithm algorithm_;
  StagedInput upstream_;
  StagedOutput output_;
};

/// The fewest blocks of at most `limit` that cover `total`, in a number that threads share evenly.
inline int64_t even_block_count(int64_t total, int64_t limit, int64_t threads) {
  return sdk::ceil_divide(total, limit * threads).value() * threads;
}

}  // namespace tenon::nn
