#pragma once

#include <cstdint>

namespace tenon::nn {

/// Evenly spaced runs of `length` items, each of which is folded with those at the same places
/// under its further taps. Steps count items.
template <typename T>
struct Fold {
  const T* items;
  int64_t length;
  int64_t runs = 1;
  int64_t run_step = 0;
  int64_t taps = 1;
  int64_t tap_step = 0;

  /// The runs' results lie end to end. If the fold continues, it takes in what they hold.
  T* results = nullptr;
  bool continues = false;
};

/// A NaN counts as the greatest.
void fold_greatest(const Fold<float>& fold);
void fold_greatest(const Fold<int8_t>& fold);
void fold_greatest(const Fold<uint8_t>& fold);

void fold_sums(const Fold<float>& fold);

/// The same for any type and operation, one item at a time.
template <typename T, typename Join>
void fold_with(const Fold<T>& fold, const Join& join) {
  for (int64_t run = 0; run < fold.runs; ++run) {
    T* __restrict results = fold.results + (run * fold.length);
    for (int64_t tap = 0; tap < fold.taps; ++tap) {
      const T* items = fold.items + (run * fold.run_step) + (tap * fold.tap_step);
      const bool is_first = tap == 0 && !fold.continues;
      for (int64_t index = 0; index < fold.length; ++index) {
        results[index] = is_first ? items[index] : join(results[index], items[index]);
      }
    }
  }
}

}  // namespace tenon::nn
