#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <tenon/core/function.hpp>
#include <vector>

#include "base/recent.hpp"
#include "compile/compiler.hpp"
#include "execute/subgraphs.hpp"

namespace tenon::detail {

/// What is behind a Function: its plans by input types, and the memory that they take turns in.
class FunctionState {
 public:
  /// The graph must outlive it.
  FunctionState(const TenonGraph& graph, DeviceState& device, const CompileOptions& options,
                Compiler::Role role = Compiler::Role::model);
  ~FunctionState();

  std::vector<Tensor> run(std::span<const Tensor> inputs, const RunOptions& options);
  PlanInfo warm(const std::vector<ValueType>& inputs);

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
  Compiler compiler_;
  Subgraphs subgraphs_;
  Recent<const Function> variants_;
  Recent<Entry> entries_;

  /// Guards the arenas, and each entry's frames. It is never held while planning or running.
  std::mutex mutex_;
  std::vector<Tensor> idle_arenas_;
};

}  // namespace tenon::detail
