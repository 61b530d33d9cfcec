#pragma once

#include <cstdint>
#include <tenon/plugin.hpp>

#include "cuda/gpu.hpp"

namespace tenon::reduce {

/// How the threads of one launch of the kernel in reduction.cuh share a reduction.
struct ReductionPass {
  /// `widest` is the most elements that a thread may load at once.
  ReductionPass(const sdk::TensorView& x, sdk::AxisSet axes, int64_t widest);

  /// Shares each result's items among several blocks, if there are too few results to fill the GPU.
  void split(int multiprocessors);

  [[nodiscard]] cuda::Grid grid(int64_t pack_width) const;

  /// The kept axes and the reduced ones.
  sdk::StridedLoop results;
  sdk::StridedLoop items;

  /// Whether a result's items are neighbours in memory, rather than the results themselves.
  bool along_rows;

  /// How many elements are loaded at once, if the data is aligned for that.
  int64_t width = 1;

  int64_t team_size = 1;
  int64_t split_count = 1;
};

/// Reduces input 0, of any strides, to output 0. The order is fixed, so results repeat exactly.
class Reduction {
 public:
  /// `rule` is one of those in reduction.cuh.
  Reduction(sdk::PrepareContext& ctx, const char* rule, sdk::AxisSet axes);

  void run(sdk::KernelContext& ctx) const;

 private:
  void launch(const sdk::KernelContext& ctx, const ReductionPass& pass, const void* input,
              int64_t width) const;

  const char* rule_;
  ReductionPass pass_;
};

}  // namespace tenon::reduce
