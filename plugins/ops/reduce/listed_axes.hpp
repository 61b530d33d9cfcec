#pragma once

#include <tenon/plugin.hpp>

namespace tenon::reduce {

/// The axes that a reduction's second input lists, or without it all of them.
inline sdk::AxisSet listed_axes(const sdk::TensorContext& ctx) {
  const int64_t rank = ctx.input(0).rank();
  if (!ctx.has_input(1)) {
    return sdk::AxisSet::all(rank);
  }

  sdk::AxisSet axes;
  for (const int64_t axis : ctx.integers(1)) {
    axes.insert(axis, rank);
  }
  return axes;
}

}  // namespace tenon::reduce
