#pragma once

#include <algorithm>
#include <cstdint>

#include "operands.hpp"
#include "routines.hpp"

namespace tenon::quant {

/// Shares a product out among threads, as calls of `multiply(panel, first row, row count)`.
template <typename Multiply>
void share_out_panels(Threads threads, int64_t rows, int64_t panels, int64_t panel_width,
                      int64_t depth, const Multiply& multiply) {
  // A vector multiplies this many bytes in the time of a cheap operation on one element. Reading a
  // weight from memory takes as long as multiplying it by a few rows.
  constexpr int64_t kProductsPerOperation = 32;
  constexpr int64_t kRowsPerRead = 8;
  const int64_t work = std::clamp(rows, kRowsPerRead, kRowsPerTask) * panel_width * depth;

  // Each thread reads its own part of the larger operand.
  const int64_t bands = pieces_of(rows, kRowsPerTask);
  const bool goes_by_panel = panels * panel_width >= rows;
  threads.parallel_for(
      bands * panels, grain_for(work / kProductsPerOperation), [&](int64_t begin, int64_t end) {
        for (int64_t task = begin; task < end; ++task) {
          const int64_t first = (goes_by_panel ? task % bands : task / panels) * kRowsPerTask;
          multiply(goes_by_panel ? task / bands : task % panels, first,
                   std::min(kRowsPerTask, rows - first));
        }
      });
}

}  // namespace tenon::quant
