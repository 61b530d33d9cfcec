#pragma once

#include <optional>

#include "call/bound_attributes.hpp"

namespace tenon::detail {

[[noreturn]] void reject_input_count(const OperatorState& op, size_t count);

/// Gives a call a place for each input that is not variadic, and rejects it if it has too many or
/// lacks one. An input that converts to false is absent.
template <typename Inputs>
void complete_inputs(const OperatorState& op, Inputs& inputs) {
  const size_t slots = op.schema.inputs.size();
  const bool is_variadic = slots > op.fixed_inputs;
  if (inputs.size() != op.fixed_inputs || is_variadic) {
    while (!is_variadic && inputs.size() > slots && !inputs.back()) {
      inputs.pop_back();
    }
    const bool lacks_variadic = inputs.size() < slots && !op.schema.inputs.back().optional;
    if (is_variadic ? lacks_variadic : inputs.size() > slots) {
      reject_input_count(op, inputs.size());
    }
    inputs.resize(std::max(inputs.size(), op.fixed_inputs));
  }

  for (size_t index = 0; index < inputs.size(); ++index) {
    if (!inputs[index] && (index >= op.fixed_inputs || !op.input_slot(index).optional)) {
      reject("input '{}' is missing", op.input_slot(index).name);
    }
  }
}

/// Puts an input that was given by name in its place.
template <typename Inputs>
void set_named_input(const OperatorState& op, Inputs& inputs, size_t slot,
                     typename Inputs::value_type input) {
  inputs.resize(std::max<size_t>(inputs.size(), slot + 1));
  if (inputs[slot]) {
    reject("input '{}' is given twice", op.schema.inputs[slot].name);
  }
  inputs[slot] = std::move(input);
}

/// How many outputs a call has. Rejects a number that it cannot have.
int count_outputs(const OperatorState& op, AttributeSlots attributes, std::optional<int> requested);

}  // namespace tenon::detail
