#pragma once

#include <cstdint>

#include "filter_panels.hpp"

namespace tenon::nn {

/// The fewest output pixels that repay reading all weights.
inline constexpr int64_t kFewestPatches = 48;

/// Adjacent output pixels, numbered through all rows and images.
struct PixelRun {
  [[nodiscard]] int64_t count() const { return end - begin; }

  int64_t begin;
  int64_t end;
};

/// Computes some pixels of a convolution of one group, each from its own window alone. `weight` is
/// in the form of `filter_panels`, and `patches` has room for the window of each pixel.
void convolve_pixels(const Convolution& conv, const ConvOperands& operands, const float* weight,
                     PixelRun pixels, float* patches, sdk::Threads threads);

}  // namespace tenon::nn
