#pragma once

#include <atomic>
#include <list>
#include <memory>
#include <mutex>
#include <span>
#include <tenon/core/function.hpp>
#include <unordered_map>
#include <vector>

#include "compile/constant_cache.hpp"
#include "dispatch/dispatcher.hpp"
#include "graph/graph_state.hpp"

namespace tenon::detail {

/// What is behind a Function: its plans by input types, and the memory that they take turns in.
class FunctionState final : private SubgraphRunner {
 public:
  /// A subgraph's declared shapes are only hints.
  enum class Role : uint8_t { model, subgraph };

  /// The graph must outlive it.
  FunctionState(const TenonGraph& graph, DeviceState& device, const CompileOptions& options,
                Role role = Role::model);
  ~FunctionState();

  std::vector<Tensor> run(std::span<const Tensor> inputs, const RunOptions& options);
  PlanInfo warm(const std::vector<ValueType>& inputs);

  [[nodiscard]] DeviceState& device() const { return device_; }
  [[nodiscard]] size_t plan_count();
  void trim();

 private:
  struct Entry;
  using Entries = std::list<std::shared_ptr<Entry>>;

  std::vector<Tensor> run(const TenonGraph& graph, std::span<const Tensor> inputs,
                          const Cancellation& cancellation) override;

  std::shared_ptr<Entry> entry_for(std::span<const Tensor> inputs,
                                   const Cancellation& cancellation);
  std::shared_ptr<Entry> make_entry(std::span<const Tensor> inputs, const Digest& signature,
                                    const Cancellation& cancellation);
  [[nodiscard]] std::vector<Tensor> targets_in_order(const NamedTensors& targets) const;

  const TenonGraph& graph_;
  DeviceState& device_;
  CompileOptions options_;
  Role role_;
  ConstantCache constants_;
  std::atomic<bool> has_warned_ = false;

  /// Guards the rest, and each entry's frames. It is never held while planning or running.
  std::mutex mutex_;

  /// The most recently used first.
  Entries entries_;
  std::unordered_map<Digest, Entries::iterator, Digest::Hash> by_signature_;
  std::vector<Tensor> idle_arenas_;
  std::map<std::shared_ptr<const TenonGraph>, std::shared_ptr<FunctionState>> subgraphs_;
};

}  // namespace tenon::detail
