/// Attributes of any kind, tensors and graphs included, that outlast the call that gave them.
#pragma once

#include <memory>

#include "plugin/operator_state.hpp"
#include "schema/attribute_set.hpp"

namespace tenon::detail {

/// Tensors among the values are made dense, in the host's memory.
std::shared_ptr<const AttributeSet> keep_attributes(Attributes values);

/// A copy of the attributes of a call of `op`.
std::shared_ptr<const AttributeSet> keep_attributes(const OperatorState& op, AttributeSlots slots);

}  // namespace tenon::detail
