#pragma once

#include <span>
#include <tenon/core/function.hpp>
#include <tenon/core/operator.hpp>
#include <tenon/core/tensor.hpp>

namespace tenon {

/// Is told of the eager work of one thread, as a recorder of gradients needs to be. It sees the
/// calls of the host, of `Operator::gradient` and of `Operator::decompose`, but neither those that
/// carry out another call or a Function, nor its own.
class CallObserver {
 public:
  virtual ~CallObserver() = default;

  /// A call has ended. Its inputs are as they were given, and each output is a new tensor.
  virtual void observe_call(const Operator& op, const Operator::Record& call) = 0;

  /// `Tensor::to`, `dense` or `clone` has made a new tensor.
  virtual void observe_copy(const Tensor& from, const Tensor& to) = 0;

  /// A Function has run. Its inputs and outputs are in its graph's order, and each output is a new
  /// tensor unless the options gave one for it.
  virtual void observe_run(const Function& /*function*/, std::span<const Tensor> /*inputs*/,
                           std::span<const Tensor> /*outputs*/, const RunOptions& /*options*/) {}

  /// `Tensor::assign` is about to write.
  virtual void observe_assignment(const Tensor& /*target*/, const Tensor& /*source*/) {}
};

/// Sets this thread's observer, or none, and returns the one before.
CallObserver* observe_calls(CallObserver* observer);

}  // namespace tenon
