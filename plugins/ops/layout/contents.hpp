/// Inference follows the elements of small integer tensors, so that shape arithmetic keeps its
/// symbols. These functions move such elements as the operators move real ones.
#pragma once

#include <cstdint>
#include <tenon/plugin.hpp>

namespace tenon::layout {

using namespace sdk;

/// Whether something is known of the elements of input 0, and inference wants the outputs'.
bool follows_contents(const ShapeContext& ctx);

/// States that output 0 has the elements of input 0, in their order.
void keep_contents(ShapeContext& ctx);

/// States that an output is the view of a dense input 0 with these strides and offset.
void view_contents(ShapeContext& ctx, int output, const Shape& shape, Ints strides,
                   int64_t offset = 0);

/// States that output 0, of shape `joined`, has the inputs' elements side by side on `axis`.
void join_contents(ShapeContext& ctx, const Shape& joined, int64_t axis);

}  // namespace tenon::layout
