#pragma once

#include <optional>
#include <span>
#include <tenon/plugin.hpp>
#include <vector>

#include "step.hpp"

/// Activations as attributes: lists with a step's kind and its two numbers for each step.
namespace tenon::nn {

using Activation = std::vector<Step>;

/// The activation in an attribute. An operator without that attribute has an empty one.
Activation activation_of(const sdk::Attributes& call, const char* name = "activation");

sdk::Argument activation_argument(std::span<const Step> steps, const char* name = "activation");

/// Calls the operators that the steps stand for.
sdk::Value call_steps(std::span<const Step> steps, sdk::Value x);

/// The `conv` or `activated_conv` that makes a value which is not folded.
std::optional<sdk::Node> conv_before(const sdk::RewriteContext& ctx, sdk::Value value);

}  // namespace tenon::nn
