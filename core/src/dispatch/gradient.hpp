#pragma once

#include <optional>
#include <span>
#include <tenon/core/gradient.hpp>
#include <vector>

#include "dispatch/dispatcher.hpp"

namespace tenon::detail {

/// Runs the gradient hook of a finished call, as `try_gradient` describes.
std::optional<std::vector<Tensor>> run_gradient(const Call& call, std::span<const Tensor> outputs,
                                                std::span<const Tensor> output_gradients,
                                                const std::vector<bool>& wanted,
                                                const HookOptions& options);

}  // namespace tenon::detail
