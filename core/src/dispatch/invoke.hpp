#pragma once

#include <span>

#include "base/small_vector.hpp"
#include "call/bound_attributes.hpp"
#include "dispatch/dispatcher.hpp"

namespace tenon::detail {

/// The graph that a call's symbolic inputs belong to, or null if it has none.
Trace* trace_of(Inputs inputs);

/// Makes a call for a host: adds it to the graph of a symbolic input, or else runs it and tells the
/// observer. An error names the call.
void invoke(const Call& call, std::span<Tensor> outputs);

/// Runs a call that carries out another, unobserved. An error names the call.
void dispatch_inner(const Call& call, std::span<Tensor> outputs);

/// Converts a call's inputs as its dtype hook asks, by calls of the host, and points `inputs` at
/// the tensors that it returns.
std::vector<Tensor> convert_for_host(const Call& call, size_t output_count,
                                     std::span<const TenonTensor*> inputs);

/// What a host passes to an operator by name, checked and put in the schema's order.
class HostArguments {
 public:
  /// An error names the operator.
  HostArguments(const OperatorState& op, std::span<const Tensor> inputs,
                const Attributes& attributes, const CallOptions& options);

  [[nodiscard]] Call call() const {
    return {.op = op_, .attributes = slots_, .inputs = span_of(states_), .setting = setting_};
  }

  [[nodiscard]] int output_count() const { return output_count_; }

 private:
  void bind(const Attributes& attributes);

  const OperatorState& op_;
  std::vector<Tensor> inputs_;
  SmallVector<const TenonTensor*> states_;
  std::shared_ptr<const AttributeSet> given_;
  BoundAttributes bound_;
  AttributeSlots slots_;
  Setting setting_;
  int output_count_ = 0;
};

}  // namespace tenon::detail
