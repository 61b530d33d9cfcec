/// What the shape hooks of tensors that repeat one element share.
#pragma once

#include <array>
#include <cstdint>
#include <tenon/plugin.hpp>

namespace tenon::creation {

/// The shape that input 0 spells: a vector of sizes, or a single one.
inline sdk::Shape requested_shape(const sdk::ShapeContext& ctx) {
  const int64_t rank = ctx.input(0).rank();
  sdk::require(rank <= 1, "'shape' must be a size or a vector of sizes, but has rank ", rank);

  const sdk::Shape shape(ctx.integers(0));
  for (const sdk::Dim size : shape) {
    sdk::require(!surely_less(size, 0), "a size cannot be negative, but one is ", size);
  }
  return shape;
}

/// States the output's shape, and for a small tensor of integers or bools also its elements.
inline void set_filled_output(sdk::ShapeContext& ctx, const sdk::Shape& shape, sdk::DType dtype,
                              sdk::Dim element) {
  ctx.set_output(0, shape);
  if (!ctx.tracks_contents() || sdk::kFloats.contains(dtype)) {
    return;
  }

  const sdk::Dim count = shape.count();
  if (count.is_known() && count.value() <= TENON_MAX_TRACKED_ELEMENTS) {
    std::array<sdk::Dim, TENON_MAX_TRACKED_ELEMENTS> elements;
    elements.fill(element);
    ctx.set_contents(0, sdk::Dims(elements).first(count.value()));
  }
}

}  // namespace tenon::creation
