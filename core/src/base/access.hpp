#pragma once

#include <memory>
#include <tenon/core/runtime.hpp>
#include <utility>

namespace tenon::detail {

/// The way between the public handles and the states behind them.
struct Access {
  static TensorState* state(const Tensor& tensor) { return tensor.state_; }
  static DeviceState& state(const Device& device) { return *device.state_; }
  static RuntimeState& state(const Runtime& runtime) { return *runtime.state_; }
  static const OperatorState& state(const Operator& op) { return *op.state_; }
  static const TenonGraph& state(const Graph& graph) { return *graph.state_; }
  static const std::shared_ptr<Trace>& state(const GraphBuilder& builder) { return builder.trace_; }
  static FunctionState& state(const Function& function) { return *function.state_; }

  static Function requiring(const Function& function, const std::vector<std::string>& names) {
    return function.requiring(names);
  }

  /// Takes over one reference.
  static Tensor adopt(TensorState* state) {
    Tensor tensor;
    tensor.state_ = state;
    return tensor;
  }

  static Device handle(DeviceState& state) { return Device(state); }
  static Runtime handle(RuntimeState& state) { return Runtime(state); }
  static Operator handle(const Device& host, const OperatorState& state) { return {host, state}; }

  static Graph handle(const Device& host, std::shared_ptr<const TenonGraph> state) {
    return {host, std::move(state)};
  }

  static GraphBuilder handle(std::shared_ptr<Trace> trace) {
    return GraphBuilder(std::move(trace));
  }

  static Function handle(Graph graph, std::shared_ptr<FunctionState> state) {
    return {std::move(graph), std::move(state)};
  }

  /// For names that are known to be distinct.
  static std::vector<NamedTensors::Entry>& entries(NamedTensors& tensors) {
    return tensors.entries_;
  }

  static std::vector<NamedTensors::LeftOut>& left_out(NamedTensors& tensors) {
    return tensors.left_out_;
  }
};

}  // namespace tenon::detail
