#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <tenon/core/function.hpp>
#include <vector>

#include "base/recent.hpp"
#include "compile/compiler.hpp"
#include "execute/function_memory.hpp"
#include "execute/subgraphs.hpp"

namespace tenon::detail {

/// What is behind a Function: its plans by input types, and the memory that they take turns in.
class FunctionState {
 public:
  /// The graph must outlive it. A subgraph's function is given the memory of its `parent`.
  FunctionState(const TenonGraph& graph, DeviceState& device, const CompileOptions& options,
                FunctionMemory* parent = nullptr);
  ~FunctionState();

  std::vector<Tensor> run(std::span<const Tensor> inputs, const RunOptions& options);
  PlanInfo warm(const std::vector<ValueType>& inputs, const Cancellation& cancellation);

  [[nodiscard]] DeviceState& device() const { return device_; }
  [[nodiscard]] const CompileOptions& options() const { return options_; }

  /// The functions that take some of the optional inputs too.
  [[nodiscard]] Recent<const Function>& variants() { return variants_; }

  [[nodiscard]] size_t plan_count();
  void trim();

 private:
  struct Entry;

  std::shared_ptr<Entry> entry_for(std::span<const Tensor> inputs,
                                   const Cancellation& cancellation);
  [[nodiscard]] std::vector<Tensor> targets_in_order(const NamedTensors& targets) const;

  const TenonGraph& graph_;
  DeviceState& device_;
  CompileOptions options_;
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
