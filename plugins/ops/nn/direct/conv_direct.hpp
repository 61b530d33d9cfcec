#pragma once

#include <cstdint>
#include <span>
#include <tenon/plugin.hpp>

#include "conv/filter_panels.hpp"

/// The algorithm for any convolution, in either direction. Pixels that have the same taps form the
/// rows of a matrix, which is read where it lies in `x` and multiplied by the panels. So nothing is
/// copied, and no time goes to the padding.
namespace tenon::nn {

/// The same sizes, in panels of the width that suits it.
PanelLayout in_direct_panels(PanelLayout layout);

class DirectProducts {
 public:
  DirectProducts(sdk::PrepareContext& ctx, Sweep sweep, const PanelLayout& layout);

  /// Who computes what. `owner` is the worker that shares out the work, if `threads` has no pool.
  struct Job {
    const sdk::KernelContext& ctx;
    const Panels& panels;
    const ConvOperands& operands;
    sdk::Threads threads;
    int owner = 0;
  };

  /// Computes the output's first so many pixels.
  void run(const Job& job, int64_t pixels) const;

  /// Computes scattered pixels.
  void run(const Job& job, std::span<const PixelRun> runs) const;

 private:
  /// Computes blocks of at most `block_pixels`, which `assign(block, index)` fills.
  template <typename Assign>
  void run_blocks(const Job& job, int64_t blocks, int64_t block_pixels, const Assign& assign) const;

  Sweep sweep_;
  int64_t most_block_pixels_;
  sdk::WorkspaceBuffer<float> partial_sums_;
};

}  // namespace tenon::nn
