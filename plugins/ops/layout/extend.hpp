#pragma once

#include <cstdint>
#include <tenon/plugin.hpp>

namespace tenon::layout {

/// How a tensor goes on beyond its ends.
enum class Border : uint8_t { constant, edge, reflect, wrap };

/// Fills output 0 with input 0, of any strides, placed after `befores` elements on each axis and
/// surrounded by its border. `value` points to the element of a constant border, or is null for 0.
/// An input of lower rank gains axes of size 1 in front.
void extend_input(const sdk::KernelContext& ctx, sdk::Ints befores, Border border,
                  const void* value = nullptr);

}  // namespace tenon::layout
