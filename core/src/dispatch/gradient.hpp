#pragma once

#include <span>
#include <vector>

#include "dispatch/dispatcher.hpp"

namespace tenon::detail {

/// Runs the gradient hook of a finished call, as `Operator::gradient` describes.
std::vector<Tensor> run_gradient(const Call& call, std::span<const Tensor> outputs,
                                 std::span<const Tensor> output_gradients,
                                 const std::vector<bool>& wanted);

}  // namespace tenon::detail
