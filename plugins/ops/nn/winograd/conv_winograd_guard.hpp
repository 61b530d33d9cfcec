#pragma once

#include <cstdint>
#include <vector>

#include "conv/filter_panels.hpp"
#include "conv_winograd_tiling.hpp"

/// A direct sum rounds in proportion to the terms of its own window. Winograd's transforms mix a
/// whole patch with a whole filter, and round in proportion to the largest of those. The two agree
/// only where every window has its share of large terms, so all other tiles are summed directly.
namespace tenon::nn::winograd {

/// Which outputs are computed in which way.
struct Division {
  std::vector<int64_t> even_tiles;

  /// The pixels of the other tiles.
  std::vector<PixelRun> direct_runs;
};

/// Writes the two rows of ChannelWeights for a weight's panels.
void survey_filters(const PanelLayout& layout, const float* panels, float* rows,
                    sdk::Threads threads);

/// Finds the tiles that are even enough.
class Guard {
 public:
  Guard(sdk::PrepareContext& ctx, const Convolution& conv);

  [[nodiscard]] Division divide(const sdk::KernelContext& ctx, const Convolution& conv,
                                const float* x, const float* survey) const;

 private:
  sdk::WorkspaceBuffer<Mass> masses_;
  sdk::WorkspaceBuffer<bool> verdicts_;
};

}  // namespace tenon::nn::winograd
