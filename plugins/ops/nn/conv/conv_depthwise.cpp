#include "conv_depthwise.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "conv_depthwise_simd.hpp"
#include "conv_padding.hpp"

namespace tenon::nn {

using namespace sdk;

namespace {

int64_t place_by_tap(Filters filters, int64_t filter, int64_t /*channel*/, int64_t tap) {
  return (tap * filters.count) + filter;
}

/// After the taps comes one more number, which is 1 if any of them is not finite.
void pack_by_tap(Filters filters, const float* weight, float* packed, Threads /*threads*/) {
  const std::span weights(weight, filters.count * filters.taps);
  const bool is_finite = std::ranges::all_of(weights, [](float x) { return std::isfinite(x); });
  packed[weights.size()] = is_finite ? 0 : 1;

  for (int64_t filter = 0; filter < filters.count; ++filter) {
    for (int64_t tap = 0; tap < filters.taps; ++tap) {
      packed[place_by_tap(filters, filter, 0, tap)] = *weight++;
    }
  }
}

/// Computes one output row: each pixel at its edges alone, and those between them in one run.
void convolve_depthwise_row(const DepthwiseRows& rows, int64_t row) {
  const WindowAxis width = rows.window.width();
  const int64_t channels = rows.channels;
  const int64_t last_whole = width.last_whole();

  std::array<DepthwiseTap, kMostDepthwiseTaps> lines;
  size_t line_count = 0;
  rows.window.for_each_row(row, [&](int64_t input_row, int64_t first_tap) {
    lines[line_count++] = {
        .x = rows.operands.x + (input_row % rows.ring_rows * width.input * channels),
        .weight = rows.weight + (first_tap * channels)};
  });

  std::array<DepthwiseTap, kMostDepthwiseTaps> taps;
  for (int64_t column = 0; column < width.output;) {
    const Taps inside = width.taps(column);
    size_t count = 0;
    for (const DepthwiseTap& line : std::span(lines).first(line_count)) {
      for (int64_t tap = inside.first; tap < inside.last; ++tap) {
        taps[count++] = {.x = line.x + (inside.position(tap) * channels),
                         .weight = line.weight + (tap * channels)};
      }
    }

    const int64_t pixels =
        inside.count() == width.size ? std::min(last_whole + 1, width.output) - column : 1;
    convolve_depthwise(rows.operands,
                       {.taps = {taps.data(), count},
                        .channels = channels,
                        .pixels = pixels,
                        .window_step = pixels > 1 ? width.stride * channels : 0,
                        .place = (((row - rows.begin) * width.output) + column) * channels});
    column += pixels;
  }
}

/// Adds what weights that are not finite make of the padding, which the rows skip.
void add_depthwise_padding(const DepthwiseRows& rows) {
  const Window& window = rows.window;
  const int64_t width = window.width().output;
  float* y = rows.operands.output;
  for (int64_t pixel = rows.begin * width; pixel < rows.end * width; ++pixel, y += rows.channels) {
    for (int64_t tap = 0; tap < window.tap_count; ++tap) {
      const int64_t channels = is_padding(window, pixel, tap) ? rows.channels : 0;
      for (int64_t channel = 0; channel < channels; ++channel) {
        y[channel] += 0 * rows.weight[(tap * rows.channels) + channel];
      }
    }
  }
}

/// A convolution with one filter for each channel.
class DepthwiseConv {
 public:
  static constexpr const char* kName = "depthwise";

  static bool suits(const Convolution& conv) { return is_depthwise(conv); }

  DepthwiseConv(PrepareContext& ctx, const Convolution& /*conv*/)
      : weight_(depthwise_taps(ctx, kConvWeight)) {}

  void run(KernelContext& ctx, const Convolution& conv, const ConvOperands& operands) const {
    convolve_depthwise_rows({.window = conv.window,
                             .channels = conv.channels,
                             .weight = weight_.get(ctx),
                             .operands = operands,
                             .begin = 0,
                             .end = conv.batch * conv.window.output_rows},
                            ctx.threads());
  }

 private:
  PackedWeight weight_;
};

}  // namespace

bool is_depthwise(const Convolution& conv) {
  return conv.groups > 1 && conv.groups == conv.channels && conv.groups == conv.filters &&
         conv.window.tap_count <= kMostDepthwiseTaps;
}

PackedWeight depthwise_taps(PrepareContext& ctx, int input) {
  return PackedWeight::rearranged<place_by_tap>(ctx, input, "conv depthwise",
                                                ctx.input(input).count() + 1, pack_by_tap);
}

void convolve_depthwise_rows(const DepthwiseRows& rows, Threads threads) {
  const Window& window = rows.window;
  threads.parallel_for(rows.end - rows.begin,
                       grain_for(window.width().output * rows.channels * window.tap_count / 2),
                       [&](int64_t begin, int64_t end) {
                         for (int64_t row = begin; row < end; ++row) {
                           convolve_depthwise_row(rows, rows.begin + row);
                         }
                       });
  if (rows.weight[window.tap_count * rows.channels] != 0) {
    add_depthwise_padding(rows);
  }
}

TENON_REGISTER(plugin) { ConvKernel<DepthwiseConv>::add_to(plugin, kDepthwisePriority); }

}  // namespace tenon::nn
