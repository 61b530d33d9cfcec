#pragma once

#include <cstdint>
#include <tenon/plugin.hpp>

namespace tenon::layout {

/// Copies the inputs, of any strides, side by side along an axis of the output. They have that axis
/// too, or else each fills one place on it.
void join_inputs(const sdk::KernelContext& ctx, int64_t axis);

}  // namespace tenon::layout
