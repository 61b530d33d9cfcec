#pragma once

#include <span>
#include <vector>

#include "call/hooks.hpp"
#include "tensor/tensor_state.hpp"

namespace tenon::detail {

/// Runs the graphs that operators hold as attributes, on behalf of a function.
class SubgraphRunner {
 public:
  virtual std::vector<Tensor> run(const TenonGraph& graph, std::span<const Tensor> inputs,
                                  const Cancellation& cancellation) = 0;

 protected:
  ~SubgraphRunner() = default;
};

/// What a call hands down to the calls that carry it out.
struct Setting {
  /// Null follows the inputs. Views stay with their inputs, and arithmetic on shapes on the host.
  DeviceState* device = nullptr;

  const Cancellation* cancellation = nullptr;

  /// Null runs each of their nodes as an eager call.
  SubgraphRunner* subgraphs = nullptr;
};

/// A call whose attributes and count of inputs have been checked.
struct Call {
  const OperatorState& op;
  AttributeSlots attributes;

  /// The states of tensors, or null for absent ones.
  Inputs inputs;

  const Setting& setting;
};

/// Infers a call on real tensors, and runs it as a view, a kernel, its decomposition or on the
/// host. Each output is a new tensor. The caller says where an error happened.
void dispatch(const Call& call, std::span<Tensor> outputs);

/// `dispatch`, or one of the functions that wrap it.
using Caller = void (*)(const Call&, std::span<Tensor>);

/// The state of a tensor in another dtype.
Tensor convert(const TenonTensor& input, TenonDType dtype, const Setting& setting, Caller caller);

/// Where a call runs.
DeviceState& device_for(const Call& call);

/// A tensor whose bools are each 0 or 1: itself, unless others have left other bytes in it.
Tensor with_plain_bools(TensorState& tensor);

/// Whether an operator has subgraphs and only a decomposition. It alone takes a weight's stand-in,
/// which it hands on to them.
bool only_runs_subgraphs(const OperatorState& op);

/// Whether a call has effects, or subgraphs that may fail, although all its outputs are empty.
bool runs_for_empty_outputs(const OperatorState& op, AttributeSlots attributes);

}  // namespace tenon::detail
