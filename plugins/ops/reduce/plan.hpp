#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <tenon/plugin.hpp>

#include "reducer.hpp"

namespace tenon::reduce {

using namespace sdk;

/// The dtypes that the reductions' kernels take. The others are computed in float32.
inline constexpr DTypeSet kComputed = kAllDTypes.without(kHalves);

/// Reduces a dense input 0 over the axes in input 1, as a tree of passes that each combine blocks
/// of a fixed length. So rounding errors stay small, and threads cannot change the result.
class ReductionPlan {
 public:
  explicit ReductionPlan(PrepareContext& ctx);

  /// How many elements go into each result.
  [[nodiscard]] int64_t length() const { return length_; }

  /// Writes output 0, whose elements are of type `T` or of its size.
  template <typename Operation, typename T>
  void run(const KernelContext& ctx) const {
    if (length_ == 0) {
      std::ranges::fill(ctx.output(0).elements<T>(), Operation::template kIdentity<T>);
    } else {
      run_passes(ctx, reducer_for<Operation, T>());
    }
  }

  /// Turns (outer, length, inner) elements into (outer, blocks, inner).
  struct Pass {
    int64_t outer;
    int64_t length;
    int64_t inner;

    [[nodiscard]] int64_t block_length() const;
    [[nodiscard]] int64_t blocks() const { return ((length - 1) / block_length()) + 1; }
    [[nodiscard]] int64_t result_count() const { return outer * blocks() * inner; }
  };

 private:
  void run_passes(const KernelContext& ctx, Reducer reducer) const;

  int64_t length_ = 1;
  AxisVector<Pass> passes_;
  std::array<WorkspaceBuffer<>, 2> partials_;
};

}  // namespace tenon::reduce
