#pragma once

#include <tenon/abi.h>

#include <cstdint>
#include <optional>
#include <vector>

#include "base/small_vector.hpp"
#include "call/hooks.hpp"
#include "plugin/operator_state.hpp"

namespace tenon::detail {

/// Runs a view hook on operands that are the states of tensors. Unless it declines, the outputs get
/// their strides, and the result is their offsets in bytes from the data of input 0.
std::optional<SmallVector<int64_t, 2>> run_view_hook(const OperatorState& op,
                                                     const TenonOperands& operands);

/// Where a view lies in input 0: a tensor without data that has its strides, and its offset in
/// bytes.
struct ViewLayout {
  Tensor layout;
  int64_t byte_offset;
};

/// The same for outputs of these types. There are none if the hook declines, or all would be empty.
std::vector<ViewLayout> lay_out_views(const OperatorState& op, AttributeSlots attributes,
                                      Inputs inputs, Inputs types);

}  // namespace tenon::detail
