/// The one way in which every mode runs an operator's dtype and shape hooks.
#pragma once

#include <tenon/abi.h>

#include <span>

#include "base/extents.hpp"
#include "plugin/context.hpp"
#include "plugin/operator_state.hpp"
#include "schema/attribute_set.hpp"

namespace tenon::detail {

using Inputs = std::span<const TenonTensor* const>;
using Outputs = std::span<TenonTensor* const>;

inline TenonOperands make_operands(AttributeSlots attributes, Inputs inputs, Outputs outputs) {
  return {.struct_size = sizeof(TenonOperands),
          .attribute_count = static_cast<int32_t>(attributes.size()),
          .input_count = static_cast<int32_t>(inputs.size()),
          .output_count = static_cast<int32_t>(outputs.size()),
          .attributes = attributes.data(),
          .inputs = inputs.data(),
          .outputs = outputs.data()};
}

inline AttributeSlots attributes_of(const TenonOperands& operands) {
  return {operands.attributes, static_cast<size_t>(operands.attribute_count)};
}

inline Inputs inputs_of(const TenonOperands& operands) {
  return {operands.inputs, static_cast<size_t>(operands.input_count)};
}

inline Outputs outputs_of(const TenonOperands& operands) {
  return {operands.outputs, static_cast<size_t>(operands.output_count)};
}

/// Hears what a shape hook states besides the shapes of its outputs.
class ShapeListener {
 public:
  virtual void refine_input(int input, Sizes shape) = 0;
  virtual TenonDim data_dependent_size(int key, TenonDim upper_bound) = 0;
  virtual void set_contents(int output, Sizes elements) = 0;

 protected:
  ~ShapeListener() = default;
};

/// Sets the outputs' dtypes, and writes the dtype that each input must be converted to. Tells
/// whether any differs from its own.
bool run_dtype_hook(const OperatorState& op, const TenonOperands& operands, TenonDType* converted);

/// Writes what can be told of the outputs' shapes, and tells whether that is everything. `contents`
/// and `listener` may be null.
bool run_shape_hook(const OperatorState& op, const TenonOperands& operands,
                    const void* const* contents, ShapeListener* listener);

/// Fills in the host's functions that shape hooks use.
void connect_hook_functions(TenonHost& host);

}  // namespace tenon::detail
