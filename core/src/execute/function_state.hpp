#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <tenon/core/function.hpp>
#include <vector>

#include "base/recent.hpp"
#include "compile/compiler.hpp"
#include "execute/frame.hpp"
#include "execute/function_memory.hpp"
#include "execute/state_types.hpp"
#include "execute/subgraphs.hpp"

namespace tenon::detail {

/// What is behind a Function: its plans by input types, and the memory that they take turns in.
class FunctionState {
 public:
  /// The graph must outlive it. A subgraph's function is given the memory of its `parent`.
  /// `starts` are what any parts of its state start as, by the names of their inputs.
  FunctionState(const TenonGraph& graph, DeviceState& device, const CompileOptions& options,
                FunctionMemory* parent = nullptr, const NamedTensors& starts = {});
  ~FunctionState();

  std::vector<Tensor> run(std::span<const Tensor> inputs, const RunOptions& options);

  /// The same for a session, which has `state` alone. Those tensors, one for each pair, fill the
  /// gaps in `inputs`. Even a run that fails may replace one by an equal one with more room.
  std::vector<Tensor> advance(std::vector<Tensor> inputs, std::span<Tensor> state,
                              const RunOptions& options);

  PlanInfo warm(const std::vector<ValueType>& inputs, const Cancellation& cancellation);

  [[nodiscard]] const TenonGraph& graph() const { return graph_; }
  [[nodiscard]] DeviceState& device() const { return device_; }
  [[nodiscard]] const CompileOptions& options() const { return options_; }

  /// Null if it has no state.
  [[nodiscard]] const StateTypes* state_types() const { return state_types_.get(); }

  /// The functions that take some of the optional inputs too.
  [[nodiscard]] Recent<const Function>& variants() { return variants_; }

  [[nodiscard]] size_t plan_count();
  void trim();

 private:
  struct Entry;

  void check_inputs(std::span<const Tensor> inputs) const;
  std::vector<Tensor> run_plan(Entry& entry, const Frame::Ports& ports, const RunOptions& options);
  std::shared_ptr<Entry> entry_for(std::span<const Tensor> inputs,
                                   const Cancellation& cancellation);
  [[nodiscard]] std::vector<Tensor> targets_in_order(const NamedTensors& targets) const;

  const TenonGraph& graph_;
  DeviceState& device_;
  CompileOptions options_;
  std::unique_ptr<const StateTypes> state_types_;
  FunctionMemory own_memory_;
  FunctionMemory& memory_;
  Compiler compiler_;
  Subgraphs subgraphs_;
  Recent<const Function> variants_;
  Recent<Entry> entries_;

  /// Guards each entry's frames. It is never held while planning or running.
  std::mutex mutex_;
};

}  // namespace tenon::detail
