#pragma once

#include <tenon/abi.h>

#include <cstdint>
#include <optional>

#include "base/small_vector.hpp"
#include "plugin/operator_state.hpp"

namespace tenon::detail {

/// Runs a view hook on operands that are the states of tensors. Unless it declines, the outputs get
/// their strides, and the result is their offsets in bytes from the data of input 0.
std::optional<SmallVector<int64_t, 2>> run_view_hook(const OperatorState& op,
                                                     const TenonOperands& operands);

}  // namespace tenon::detail
