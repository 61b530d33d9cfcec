#pragma once

#include <tenon/abi.h>

#include <utility>
#include <vector>

#include "base/small_vector.hpp"
#include "plugin/operator_state.hpp"
#include "schema/attribute_converter.hpp"

namespace tenon::detail {

/// The attributes of one call, checked and in the schema's order. It borrows their values.
class BoundAttributes {
 public:
  /// Numbers that stand for an input.
  struct NamedInput {
    size_t slot;
    TenonAttribute numbers;
  };

  explicit BoundAttributes(const OperatorState& op)
      : op_(op), slots_(op.default_attributes->slots()) {}

  BoundAttributes(const BoundAttributes&) = delete;
  BoundAttributes& operator=(const BoundAttributes&) = delete;

  /// Rejects an attribute that the operator lacks, that is given twice, or whose value is wrong.
  void bind(const TenonAttribute& given);

  /// Rejects the call if it lacks a required attribute.
  [[nodiscard]] AttributeSlots finish() const {
    if (!slots_.empty()) {
      check_required();
    }
    return slots_;
  }

  [[nodiscard]] const std::vector<NamedInput>& named_inputs() const { return named_inputs_; }

 private:
  void check_required() const;
  void bind_input(const TenonAttribute& given);

  const OperatorState& op_;
  AttributeSlots slots_;
  AttributeConverter converter_;
  SmallVector<TenonAttribute> values_;
  SmallVector<const TenonAttribute*> chosen_;
  std::vector<NamedInput> named_inputs_;
};

/// The tensor, in the host's memory, that numbers stand for.
Tensor tensor_for(const OperatorState& op, const BoundAttributes::NamedInput& input);

}  // namespace tenon::detail
