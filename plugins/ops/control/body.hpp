/// What the operators with subgraphs have in common.
#pragma once

#include <cstdint>
#include <span>
#include <tenon/plugin.hpp>
#include <vector>

namespace tenon::control {

using namespace sdk;

/// What holds whichever of two shapes a value has.
PartialShape common_shape(const PartialShape& first, const PartialShape& second);

/// Whether some values of their symbols make two shapes equal.
bool may_match(const Shape& first, const Shape& second);

/// A gradient, with zeros in place of an absent one.
Value or_zeros_like(Value gradient, Value like);

/// Rejects a body that changes the dtype of a value which it passes on to its next run.
void require_same_dtypes(std::span<const DType> before, std::span<const DType> after);

/// Stacks what a body's runs gave for an output. If there were none, a size that only a run could
/// tell is 0, and so is the only size of an output of unknown rank.
Value stack_items(const DecomposeContext& ctx, int output, const Values& items, int64_t axis);

}  // namespace tenon::control
