#include "conv_gemm.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "gemm/gemm.hpp"

namespace tenon::nn {
namespace {

using namespace sdk;

/// The most patches that a thread gathers at once.
constexpr int64_t kMostPatches = 144;

/// An image's few channels make for short runs, where a call of memcpy would be most of the cost.
void copy_run(const float* from, int64_t count, float* to) {
  constexpr int64_t kPiece = 4;
  constexpr int64_t kLongestShortRun = 8 * kPiece;
  if (count < kPiece || count > kLongestShortRun) {
    std::copy_n(from, count, to);
    return;
  }

  // The last piece may overlap the one before.
  for (int64_t start = 0; start < count; start += kPiece) {
    const int64_t place = std::min(start, count - kPiece);
    std::memcpy(to + place, from + place, kPiece * sizeof(float));
  }
}

/// Copies the windows of the columns from `begin` up to `end` of one output row, each to a patch
/// with zeros for the padding.
void gather_row(const Convolution& conv, const float* x, int64_t row, int64_t begin, int64_t end,
                float* patches) {
  const Window& window = conv.window;
  const WindowAxis width = window.width();
  const int64_t channels = conv.channels;
  const int64_t depth = window.tap_count * channels;

  // The windows that lie inside the input along the width, and need no look at single taps.
  const int64_t first_whole = std::clamp(-floor_quotient(-width.before, width.stride), begin, end);
  const int64_t end_whole =
      width.dilation == 1 ? std::clamp(width.last_whole() + 1, first_whole, end) : first_whole;
  const std::array<std::pair<int64_t, int64_t>, 2> edges = {
      {{begin, first_whole}, {end_whole, end}}};

  int64_t rows_inside = 0;
  window.for_each_row(row, [&](int64_t, int64_t) { ++rows_inside; });
  if (rows_inside * width.size < window.tap_count) {
    std::fill_n(patches, (end - begin) * depth, 0.0F);
  } else {
    for (const auto& [first, last] : edges) {
      std::fill_n(patches + ((first - begin) * depth), (last - first) * depth, 0.0F);
    }
  }

  window.for_each_row(row, [&](int64_t input_row, int64_t first_tap) {
    const float* source = x + (input_row * width.input * channels);
    const auto target = [&](int64_t column, int64_t tap) {
      return patches + ((column - begin) * depth) + ((first_tap + tap) * channels);
    };

    for (int64_t column = first_whole; column < end_whole; ++column) {
      copy_run(source + (((column * width.stride) - width.before) * channels),
               width.size * channels, target(column, 0));
    }
    for (const auto& [first, last] : edges) {
      for (int64_t column = first; column < last; ++column) {
        const Taps taps = width.taps(column);
        for (int64_t tap = taps.first; tap < taps.last; ++tap) {
          copy_run(source + (taps.position(tap) * channels), channels, target(column, tap));
        }
      }
    }
  });
}

/// Copies the windows of the output pixels from `begin` up to `end`.
void gather_patches(const Convolution& conv, const float* x, int64_t begin, int64_t end,
                    float* patches) {
  const int64_t depth = conv.window.tap_count * conv.channels;
  const int64_t width = conv.window.width().output;
  for (int64_t pixel = begin; pixel < end;) {
    const int64_t column = pixel % width;
    const int64_t count = std::min(end - pixel, width - column);
    gather_row(conv, x, pixel / width, column, column + count, patches + ((pixel - begin) * depth));
    pixel += count;
  }
}

void multiply_patches(const Convolution& conv, const ConvOperands& operands, const float* weight,
                      PixelRun pixels, const float* patches, Threads threads) {
  const int64_t depth = conv.window.tap_count * conv.channels;
  const int64_t offset = pixels.begin * conv.filters;
  const gemm::Epilogue epilogue{
      .bias = operands.bias,
      .residual = operands.residual == nullptr ? nullptr : operands.residual + offset,
      .residual_stride = conv.filters,
      .low = operands.low,
      .high = operands.high};
  gemm::multiply({.rows = pixels.count(),
                  .columns = conv.filters,
                  .depth = depth,
                  .left = patches,
                  .left_stride = depth,
                  .packed = weight,
                  .output = operands.output + offset,
                  .output_stride = conv.filters,
                  .epilogue = epilogue},
                 threads);
}

/// A convolution of one group as a matrix product: each window, copied to a row, times the filters.
/// Pointwise windows are such rows already.
class GemmConv {
 public:
  static constexpr const char* kName = "gemm";

  static bool suits(const Convolution& conv) { return conv.groups == 1; }

  GemmConv(PrepareContext& ctx, const Convolution& conv)
      : pixels_(conv.batch * conv.window.output_pixels),
        depth_(conv.window.tap_count * conv.channels),
        is_pointwise_(std::ranges::all_of(conv.window.axes, &WindowAxis::is_identity)),
        weight_(filter_panels(ctx, kConvWeight)) {
    const int threads = ctx.threads().count();
    if (!is_pointwise_) {
      blocks_ =
          pixels_ < kFewestPatches * threads ? 1 : even_block_count(pixels_, kMostPatches, threads);
      block_pixels_ = ceil_divide(pixels_, blocks_).value();
      patches_ =
          WorkspaceBuffer<float>(ctx, Dim(block_pixels_) * depth_, blocks_ == 1 ? 1 : threads);
    }
  }

  void run(KernelContext& ctx, const Convolution& conv, const ConvOperands& operands) const {
    const float* weight = weight_.get(ctx);
    const Threads threads = ctx.threads();
    if (is_pointwise_) {
      multiply_patches(conv, operands, weight, {0, pixels_}, operands.x, threads);
      return;
    }

    if (blocks_ == 1) {
      convolve_pixels(conv, operands, weight, {0, pixels_}, patches_.data(ctx), threads);
      return;
    }

    threads.parallel_for(blocks_, 1, [&](int64_t first, int64_t last, int worker) {
      float* own = patches_.data(ctx, worker);
      const int64_t stop = std::min(last * block_pixels_, pixels_);
      for (int64_t begin = first * block_pixels_; begin < stop; begin += block_pixels_) {
        const int64_t end = std::min(begin + block_pixels_, stop);
        convolve_pixels(conv, operands, weight, {begin, end}, own, Threads());
      }
    });
  }

 private:
  int64_t pixels_;
  int64_t depth_;
  bool is_pointwise_;
  PackedWeight weight_;

  // Threads take whole blocks of pixels, or share the filters if there is only one.
  int64_t blocks_ = 1;
  int64_t block_pixels_ = 0;
  WorkspaceBuffer<float> patches_;
};

}  // namespace

void convolve_pixels(const Convolution& conv, const ConvOperands& operands, const float* weight,
                     PixelRun pixels, float* patches, Threads threads) {
  const int64_t depth = conv.window.tap_count * conv.channels;
  threads.parallel_for(pixels.count(), grain_for(depth), [&](int64_t begin, int64_t end) {
    gather_patches(conv, operands.x, pixels.begin + begin, pixels.begin + end,
                   patches + (begin * depth));
  });
  multiply_patches(conv, operands, weight, pixels, patches, threads);
}

TENON_REGISTER(plugin) { ConvKernel<GemmConv>::add_to(plugin, kGemmPriority); }

}  // namespace tenon::nn
