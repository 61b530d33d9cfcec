#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "panel.hpp"

namespace tenon::nn::winograd {

/// Writes a row of `width` for each tap, with the sums of its magnitudes over the channels, and one
/// more with the numbers of zeros.
void total_taps(const Panel& panel, float* totals);

/// Widens the bounds of ChannelWeights to hold for a panel's filters, each times its scale. Those
/// whose scale is 0 do not count.
void bound_channels(const Panel& panel, const float* scales, float* most, float* least);

/// For each channel, the most and the least weight that any filter gives it, where a filter's
/// average channel has 1.
struct ChannelWeights {
  const float* most;
  const float* least;
  int64_t channels;
};

/// What is known of some pixels, and of the window that starts at each.
struct Masses {
  static constexpr int64_t kMostPixels = 1536;

  /// Whole vectors are read and written, and may reach so far beyond the last pixel.
  static constexpr int64_t kMargin = 16;

  using Plane = std::array<float, kMostPixels + kMargin>;

  /// The sum of a pixel's magnitudes under each of the channels' weights, and the greatest term of
  /// the second sum. A NaN makes the first infinite.
  Plane most;
  Plane least;
  Plane peak;

  /// A window's heaviest pixel, and how heavy a pixel of its tile's patch may be.
  Plane heaviest;
  Plane allowance;
};

/// Weighs adjacent pixels, and writes that from `place` on.
void weigh_pixels(const float* x, int64_t pixels, const ChannelWeights& weights, Masses& masses,
                  int64_t place);

/// Judges the first so many windows, whose taps lie at these distances from their start.
void judge_windows(Masses& masses, int64_t windows, std::span<const int64_t> taps);

}  // namespace tenon::nn::winograd
