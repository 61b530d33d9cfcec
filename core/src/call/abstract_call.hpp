#pragma once

#include <tenon/abi.h>

#include <array>

#include "base/limits.hpp"
#include "base/small_vector.hpp"
#include "call/contents.hpp"
#include "call/hooks.hpp"

namespace tenon::detail {

/// Runs the hooks of one call on types that have no elements.
class AbstractCall {
 public:
  /// It borrows the attributes, and the dims of the inputs.
  AbstractCall(const OperatorState& op, AttributeSlots attributes, Inputs inputs, size_t outputs);

  AbstractCall(const AbstractCall&) = delete;
  AbstractCall& operator=(const AbstractCall&) = delete;

  /// Does nothing while an input's dtype is unknown. Afterwards each input has the dtype that it is
  /// converted to.
  void infer_dtypes();

  /// Tells whether every output's shape is known.
  bool infer_shapes(ShapeListener* listener = nullptr);

  [[nodiscard]] const TenonTensor& input(size_t index) const { return input_types_[index]; }
  [[nodiscard]] const TenonTensor& output(size_t index) const { return output_types_[index].type; }
  [[nodiscard]] const TenonOperands& operands() const { return operands_; }

  /// To fill before the shapes are inferred.
  Contents contents;

 private:
  struct Output {
    TenonTensor type;
    std::array<TenonDim, kMaxRank> dims;
  };

  const OperatorState& op_;
  SmallVector<TenonTensor> input_types_;
  SmallVector<Output, 2> output_types_;
  SmallVector<const TenonTensor*> inputs_;
  SmallVector<TenonTensor*> outputs_;
  TenonOperands operands_;
};

}  // namespace tenon::detail
