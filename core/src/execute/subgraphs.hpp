#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "base/recent.hpp"
#include "compile/schedule.hpp"
#include "dispatch/dispatcher.hpp"
#include "execute/function_memory.hpp"

namespace tenon::detail {

/// The functions with which one function runs its subgraphs. They have its device and its options,
/// and the constants that a subgraph captures are constants in there too.
class Subgraphs {
 public:
  /// Runs them for one call.
  class Runner final : public SubgraphRunner {
   public:
    /// `captures` may be null. So may `profiled`, whose `on_step` is told of their steps.
    Runner(Subgraphs& owner, const Schedule::Captures* captures, const RunOptions* profiled)
        : owner_(owner), captures_(captures), profiled_(profiled) {}

    std::vector<Tensor> run(const TenonGraph& graph, std::span<const Tensor> inputs,
                            const Cancellation& cancellation) override;

   private:
    Subgraphs& owner_;
    const Schedule::Captures* captures_;
    const RunOptions* profiled_;
  };

  Subgraphs(DeviceState& device, CompileOptions options, FunctionMemory& memory)
      : device_(device), options_(std::move(options)), memory_(memory) {}

  /// Runs the graph that follows a schedule.
  std::vector<Tensor> run_sequel(const TenonGraph& graph, std::span<const Tensor> inputs,
                                 const RunOptions& options);

  void trim();

 private:
  /// A subgraph with some of its inputs made constants, and its function.
  struct Variant;
  using Variants = Recent<Variant>;

  std::shared_ptr<Variants> variants_of(const TenonGraph& graph);

  DeviceState& device_;
  CompileOptions options_;
  FunctionMemory& memory_;
  std::mutex mutex_;
  std::map<std::shared_ptr<const TenonGraph>, std::shared_ptr<Variants>> variants_;
};

}  // namespace tenon::detail
