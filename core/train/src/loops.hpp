/// The gradient of a `loop` or `scan` in a graph, whose trip count only a run can tell. The body
/// runs once more to stack its states, and a `scan` of its gradient then walks them backward.
#pragma once

#include <vector>

#include "tape.hpp"

namespace tenon::train {

[[nodiscard]] bool is_looping(const Step& step);

/// Gives a gradient for each wanted input. An absent `upstream` gradient is zero.
std::vector<Tensor> loop_gradients(const Step& step, const std::vector<Tensor>& inputs,
                                   const std::vector<Tensor>& upstream,
                                   const std::vector<bool>& wanted);

}  // namespace tenon::train
