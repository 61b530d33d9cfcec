/// The gradient of an `if` whose condition is not known yet: an `if` over its branches' gradients.
/// The operator's own plugin cannot give it, as a plugin cannot differentiate a graph.
#pragma once

#include <vector>

#include "tape.hpp"

namespace tenon::train {

[[nodiscard]] bool is_branching(const Step& step);

/// Gives a gradient for each wanted input. An absent `upstream` gradient is zero.
std::vector<Tensor> branch_gradients(const Step& step, const std::vector<Tensor>& inputs,
                                     const std::vector<Tensor>& upstream,
                                     const std::vector<bool>& wanted);

}  // namespace tenon::train
