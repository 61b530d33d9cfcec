#pragma once

#include <algorithm>
#include <cstdint>
#include <tenon/plugin.hpp>

namespace tenon::reduce {

/// A dense tensor seen as (outer, length, inner), for kernels that walk each lane of the middle
/// axis in order. They take a bundle of neighbouring lanes at once, to read whole cache lines.
struct Lanes {
  static constexpr int64_t kBundleWidth = 256;

  int64_t outer;
  int64_t length;
  int64_t inner;

  [[nodiscard]] static Lanes along(const sdk::TensorView& x, int64_t axis) {
    const int64_t place = sdk::normalize_axis(axis, x.rank());
    return {
        .outer = x.count(0, place), .length = x.size(place), .inner = x.count(place + 1, x.rank())};
  }

  /// Calls `visit(outer_index, first_column, width)` for each bundle.
  template <typename Visit>
  void for_each_bundle(sdk::Threads threads, const Visit& visit) const {
    const int64_t bundles = ((inner - 1) / kBundleWidth) + 1;
    const int64_t grain = sdk::grain_for(length * std::min(inner, kBundleWidth));
    threads.parallel_for(outer * bundles, grain, [&](int64_t begin, int64_t end) {
      for (int64_t task = begin; task < end; ++task) {
        const int64_t column = task % bundles * kBundleWidth;
        visit(task / bundles, column, std::min(kBundleWidth, inner - column));
      }
    });
  }

  /// Covers a bundle's length in order with calls of `visit(begin, end)`, between which a cancelled
  /// call ends.
  template <typename Visit>
  void for_each_stretch(int64_t width, sdk::Threads threads, const Visit& visit) const {
    const int64_t stretch = sdk::grain_for(width);
    for (int64_t begin = 0; begin < length; begin += stretch) {
      if (begin > 0) {
        threads.check_cancelled();
      }
      visit(begin, std::min(begin + stretch, length));
    }
  }
};

}  // namespace tenon::reduce
