#pragma once

#include <cstdint>
#include <string_view>
#include <tenon/plugin.hpp>

#include "conv.hpp"
#include "conv_operands.hpp"
#include "conv_staging.hpp"

/// What the float32 algorithms of `conv` share.
namespace tenon::nn {

/// The sizes of a weight.
struct Filters {
  explicit Filters(const sdk::TensorView& weight)
      : count(weight.size(0)), channels(weight.size(1)), taps(weight.count(2, weight.rank())) {}

  int64_t count;
  int64_t channels;
  int64_t taps;
};

/// A weight in an algorithm's own order: packed once if it is constant, and else in each run.
class PackedWeight {
 public:
  /// Gets the weight as a dense (filters, channels, taps).
  using Packer = void (*)(Filters, const float* weight, float* packed, sdk::Threads);
  using Place = int64_t (*)(Filters, int64_t filter, int64_t channel, int64_t tap);

  PackedWeight(sdk::PrepareContext& ctx, int input, const char* key, sdk::Dim count, Packer packer);

  /// For a packer that only moves the elements, each to `kPlace(filters, filter, channel, tap)`.
  /// The host then need not keep a constant beside its packed form.
  template <Place kPlace>
  static PackedWeight rearranged(sdk::PrepareContext& ctx, int input, const char* key,
                                 sdk::Dim count, Packer packer) {
    PackedWeight weight(ctx, input, count, packer);
    if (!weight.fresh_) {
      weight.constant_ = ctx.pack_reversibly<unpack<kPlace>>(
          input, key, (count * sizeof(float)).value(), weight.packer_for(ctx));
    }
    return weight;
  }

  [[nodiscard]] const float* get(sdk::KernelContext& ctx) const;

  /// Null unless the weight is constant.
  [[nodiscard]] const float* constant() const { return static_cast<const float*>(constant_); }

 private:
  struct BoundPacker {
    void operator()(const sdk::TensorView& weight, void* packed) const {
      owner.pack(weight, static_cast<float*>(packed), threads);
    }

    const PackedWeight& owner;
    sdk::Threads threads;
  };

  PackedWeight(sdk::PrepareContext& ctx, int input, sdk::Dim count, Packer packer);

  [[nodiscard]] BoundPacker packer_for(const sdk::PrepareContext& ctx) const {
    return {*this, ctx.threads()};
  }

  template <Place kPlace>
  static void unpack(const void* packed, const sdk::TensorView& weight, sdk::Threads /*threads*/) {
    unpack_from(kPlace, static_cast<const float*>(packed), weight);
  }

  static void unpack_from(Place place, const float* packed, const sdk::TensorView& weight);

  void pack(const sdk::TensorView& weight, float* packed, sdk::Threads threads) const;

  int input_;
  Packer packer_;
  const void* constant_ = nullptr;
  sdk::WorkspaceBuffer<float> fresh_;
};

/// The call, if an algorithm is to take it; else the kernel declines. The runtime's option
/// "nn.conv.skip" lists algorithms to leave out, such as "winograd,gemm".
Convolution admit_conv(const sdk::PrepareContext& ctx, std::string_view algorithm,
                       bool (*suits)(const Convolution&));

/// The kernel of an algorithm, which has a `kName`, a static `suits(conv)`, a constructor from
/// `(ctx, conv)` and a `run(ctx, conv, operands)`. No input that it sees is empty.
template <typename Algorithm>
class ConvKernel {
 public:
  explicit ConvKernel(sdk::PrepareContext& ctx)
      : conv_(admit_conv(ctx, Algorithm::kName, &Algorithm::suits)),
        algorithm_(ctx, conv_),
        x_(ctx, kConvX),
        bias_(ctx, kConvBias),
        residual_(ctx, kConvResidual),
        output_(ctx),
        clip_(ctx) {
    ctx.log(sdk::LogLevel::debug, sdk::to_text("conv runs ", Algorithm::kName));
  }

  void run(sdk::KernelContext& ctx) const {
    algorithm_.run(ctx, conv_,
                   {.x = x_.get(ctx),
                    .bias = bias_.get(ctx),
                    .residual = residual_.get(ctx),
                    .output = output_.get(ctx),
                    .low = clip_.low,
                    .high = clip_.high});
    output_.finish(ctx);
  }

  static void add_to(sdk::Plugin& plugin, ConvPriority priority) {
    plugin.kernel<ConvKernel>(
        "conv", "cpu", {.dtypes = sdk::DType::float32, .strided = true, .priority = priority});
  }

 private:
  Convolution conv_;
  Algorithm algorithm_;
  StagedInput x_;
  StagedInput bias_;
  StagedInput residual_;
  StagedOutput output_;
  Clip<float> clip_;
};

/// The fewest blocks of at most `limit` that cover `total`, in a number that threads share evenly.
inline int64_t even_block_count(int64_t total, int64_t limit, int64_t threads) {
  return sdk::ceil_divide(total, limit * threads).value() * threads;
}

}  // namespace tenon::nn
