#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "base/recent.hpp"
#include "compile/constant_cache.hpp"
#include "compile/plan.hpp"
#include "compile/sequel.hpp"
#include "compile/variation.hpp"
#include "infer/inferrer.hpp"

namespace tenon::detail {

/// Makes the plans of one function, on any number of threads at once.
///
/// The first shape is compiled with numbers, as most functions never see a second. After that the
/// sizes that have varied become symbols, and one schedule serves shape after shape. Whatever goes
/// wrong with symbols, the shape is compiled with numbers, so errors come from there alone.
class Compiler {
 public:
  /// A subgraph's declared shapes are only hints.
  enum class Role : uint8_t { model, subgraph };

  /// The graph and the cache must outlive it.
  Compiler(const TenonGraph& graph, DeviceState& device, CompileOptions options,
           ConstantCache& constants, Role role)
      : graph_(graph),
        device_(device),
        options_(std::move(options)),
        role_(role),
        constants_(constants) {}

  /// Only the types of the inputs are read.
  Plan plan_for(Inputs inputs, const Cancellation& cancellation);

  /// Drops the schedules.
  void trim();

 private:
  using Schedules = std::vector<std::shared_ptr<const Schedule>>;

  /// Checks the inputs, and infers the whole graph for them.
  void infer(Inputs inputs, Inferrer& inferrer);

  std::optional<Plan> reuse_schedule(Inputs inputs, const Cancellation& cancellation);
  std::optional<Plan> compile_with_symbols(Inputs inputs, Inferrer& inferred,
                                           const Cancellation& cancellation);
  Plan compile(Inferrer& inferred, std::unique_ptr<Symbols> symbols,
               const Cancellation& cancellation);

  /// Null if the whole graph is compiled at once.
  std::shared_ptr<const Sequel> sequel_for(Inferrer& inferred);

  /// Puts a schedule first among those that are kept.
  void keep(const std::shared_ptr<const Schedule>& schedule);

  const TenonGraph& graph_;
  DeviceState& device_;
  CompileOptions options_;
  Role role_;
  ConstantCache& constants_;
  std::atomic<bool> has_warned_ = false;

  /// Schedules share a sequel, and so its plans. Which nodes are late rarely depends on the shape.
  static constexpr size_t kMostSequels = 4;
  Recent<const Sequel> sequels_{kMostSequels};

  /// Guards the rest. It is never held while compiling.
  std::mutex mutex_;
  Variation variation_;

  /// Those with symbols, the most recently used first, and the registry's generation for them.
  Schedules schedules_;
  int generation_ = 0;

  /// How many new shapes in a row no schedule has served.
  uint64_t misses_ = 0;
};

}  // namespace tenon::detail
