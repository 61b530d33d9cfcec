#pragma once

#include <algorithm>
#include <cstdint>

#include "operands.hpp"
#include "routines.hpp"

namespace tenon::quant {

/// Shares a product out among threads, as calls of `multiply(panel, first row, row count)`. They go
/// through one sheaf of panels at a time, which stays in the cache while all rows pass it.
template <typename Multiply>
void share_out_panels(Threads threads, int64_t rows, int64_t panels, int64_t panel_width,
                      int64_t depth, const Multiply& multiply) {
  constexpr int64_t kWeightsPerSheaf = 1 << 17;
  constexpr int64_t kProductsPerTask = 1 << 20;
  constexpr int64_t kMostMultiples = 4;
  const int64_t weights = std::max<int64_t>(panel_width * depth, 1);
  const int64_t sheaf = std::max<int64_t>(kWeightsPerSheaf / weights, 1);
  const int64_t band = kRowMultiple * std::clamp<int64_t>(kProductsPerTask / kRowMultiple / weights,
                                                          1, kMostMultiples);
  const int64_t bands = pieces_of(rows, band);

  // A vector multiplies this many bytes in the time of a cheap operation on one element. Reading a
  // weight from memory takes as long as multiplying it by a few rows.
  constexpr int64_t kProductsPerOperation = 16;
  constexpr int64_t kRowsPerRead = 8;
  const int64_t work = std::clamp(rows, kRowsPerRead, band) * weights / kProductsPerOperation;

  threads.parallel_for(bands * panels, grain_for(work), [&](int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task) {
      const int64_t first_panel = task / (bands * sheaf) * sheaf;
      const int64_t width = std::min(sheaf, panels - first_panel);
      const int64_t place = task - (first_panel * bands);
      const int64_t first = place / width * band;
      multiply(first_panel + (place % width), first, std::min(band, rows - first));
    }
  });
}

}  // namespace tenon::quant
