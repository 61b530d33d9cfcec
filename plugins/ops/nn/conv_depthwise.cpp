#include <algorithm>
#include <array>

#include "conv_depthwise_simd.hpp"
#include "conv_kernel.hpp"

namespace tenon::nn {
namespace {

using namespace sdk;

constexpr int64_t kMostDepthwiseTaps = 128;

void pack_by_tap(const Convolution& conv, const float* weight, float* packed, Threads /*threads*/) {
  for (int64_t channel = 0; channel < conv.channels; ++channel) {
    for (int64_t tap = 0; tap < conv.window.tap_count; ++tap) {
      packed[(tap * conv.channels) + channel] = *weight++;
    }
  }
}

/// Computes one output row: each pixel at its edges alone, and those between them in one run.
void convolve_depthwise_row(const Convolution& conv, const ConvOperands& operands,
                            const float* weight, int64_t row) {
  const WindowAxis width = conv.window.width();
  const int64_t channels = conv.channels;
  const int64_t last_whole = floor_quotient(
      width.input + width.before - 1 - ((width.size - 1) * width.dilation), width.stride);

  std::array<DepthwiseTap, kMostDepthwiseTaps> taps;
  for (int64_t column = 0; column < width.output;) {
    const Taps inside = width.taps(column);
    size_t count = 0;
    conv.window.for_each_row(row, [&](int64_t input_row, int64_t first_tap) {
      for (int64_t tap = inside.first; tap < inside.last; ++tap) {
        const int64_t pixel = (input_row * width.input) + inside.position(tap);
        taps[count++] = {.x = operands.x + (pixel * channels),
                         .weight = weight + ((first_tap + tap) * channels)};
      }
    });

    const int64_t pixels =
        inside.count() == width.size ? std::min(last_whole + 1, width.output) - column : 1;
    convolve_depthwise(operands, {.taps = {taps.data(), count},
                                  .channels = channels,
                                  .pixels = pixels,
                                  .window_step = pixels > 1 ? width.stride * channels : 0,
                                  .place = ((row * width.output) + column) * channels});
    column += pixels;
  }
}

/// A convolution with one filter for each channel.
class DepthwiseConv {
 public:
  static constexpr const char* kName = "depthwise";

  static bool suits(const Convolution& conv) {
    return conv.groups > 1 && conv.groups == conv.channels && conv.groups == conv.filters &&
           conv.window.tap_count <= kMostDepthwiseTaps;
  }

  DepthwiseConv(PrepareContext& ctx, const Convolution& conv, WorkspacePlan& workspace)
      : weight_(ctx, conv, workspace, "conv depthwise", conv.window.tap_count * conv.channels,
                pack_by_tap) {}

  void run(KernelContext& ctx, const Convolution& conv, const ConvOperands& operands) const {
    const float* weight = weight_.get(ctx, conv);
    const Window& window = conv.window;
    ctx.threads().parallel_for(
        conv.batch * window.output_rows,
        grain_for(window.width().output * conv.channels * window.tap_count / 2),
        [&](int64_t begin, int64_t end) {
          for (int64_t row = begin; row < end; ++row) {
            convolve_depthwise_row(conv, operands, weight, row);
          }
        });
  }

 private:
  PackedWeight weight_;
};

}  // namespace

TENON_REGISTER(plugin) { ConvKernel<DepthwiseConv>::add_to(plugin, kDepthwisePriority); }

}  // namespace tenon::nn
