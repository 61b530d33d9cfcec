#pragma once

#include <cstddef>
#include <cstdint>

#include "pixel_block.hpp"

namespace tenon::nn {

/// The most pixels whose sums stay in registers together.
inline constexpr int64_t kTilePixels = 6;

/// The most vectors of filters whose sums do.
int64_t most_tile_vectors();

/// One panel's share of a block.
struct PanelProduct {
  /// `x` starts at the channels of the panel's group, and the others at its first filter.
  ConvOperands operands;
  const float* panel;
  int64_t width;  ///< Whole vectors, or 1.
  int64_t filters;

  /// Null, or the next panel if that has 16 bits and is yet to be widened.
  const std::byte* narrow_successor;

  /// Has room for the sums of all pixels, at least a vector for each, if there are several slices.
  float* partial_sums;
};

void multiply_block(const PixelBlock& block, const PanelProduct& product);

}  // namespace tenon::nn
