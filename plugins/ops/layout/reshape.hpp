/// What the operators that keep their elements' order have in common.
#pragma once

#include <optional>
#include <tenon/plugin.hpp>

namespace tenon::layout {

/// The strides with which a tensor that is not empty reads as one of `target`, if there are any.
std::optional<sdk::Extents> reshaped_strides(sdk::Ints shape, sdk::Ints strides, sdk::Ints target);

/// Gives input 0 the output's shape. It declines only where that merges axes with gaps between.
void reshape_view(sdk::ViewContext& ctx);

/// Gives the gradient the shape of input 0.
void reshape_gradient(sdk::GradientContext& ctx);

}  // namespace tenon::layout
