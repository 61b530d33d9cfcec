#pragma once

#include <cstdint>
#include <vector>

#include "conv/conv_gemm.hpp"
#include "conv_winograd_tiling.hpp"

/// A direct sum rounds in proportion to the terms of its own window. Winograd's transforms mix a
/// whole patch with a whole filter, and round in proportion to the largest of those. The two agree
/// only where every window has its share of large terms, so all other tiles are summed directly.
namespace tenon::nn::winograd {

/// Which outputs are computed in which way.
struct Division {
  std::vector<int64_t> even_tiles;

  /// The pixels of the other tiles, in runs of at most kFewestPatches.
  std::vector<PixelRun> direct_runs;
};

/// Finds the tiles that are even enough. It reads the filters in the form of `filter_panels`.
class Guard {
 public:
  /// Declines the call if constant filters leave no such tile.
  Guard(sdk::PrepareContext& ctx, const Convolution& conv, const float* constant_panels);

  [[nodiscard]] Division divide(sdk::KernelContext& ctx, const Convolution& conv, const float* x,
                                const float* panels) const;

 private:
  sdk::WorkspaceBuffer<Mass> masses_;
  sdk::WorkspaceBuffer<float> survey_;
  const float* constant_survey_ = nullptr;
};

}  // namespace tenon::nn::winograd
