#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <tenon/core/graph.hpp>
#include <tenon/core/operator.hpp>
#include <tenon/core/tensor.hpp>
#include <variant>
#include <vector>

namespace tenon {

namespace detail {
class FunctionState;
}

class Session;

/// How a graph is run. All three infer it whole first, and agree on results and errors.
enum class Mode : uint8_t {
  eager,     ///< Each node is an eager call.
  graph,     ///< The nodes are prepared once per set of input shapes, but not changed.
  compiled,  ///< They are also folded, merged, rewritten and fused.
};

std::string_view name_of(Mode mode);

/// An input that a session gives, and the output that is its value in the next call.
struct StatePair {
  std::string input;
  std::string output;
};

/// How a graph becomes a function.
struct CompileOptions {
  Mode mode = Mode::compiled;

  /// A device or its name. By default it is the host's.
  std::variant<std::monostate, std::string, Device> device = {};

  /// How many sets of input shapes keep their plan.
  size_t plan_cache_size = 64;

  /// Parts of the compiled mode.
  bool rewrite = true;
  bool fuse = true;

  /// What the function's sessions carry from call to call.
  std::vector<StatePair> state = {};
};

/// One step of a plan.
struct StepInfo {
  std::string node;

  /// One operator, or those that were fused. A copy that makes an input dense has none.
  std::vector<std::string> ops;

  /// The plugin whose kernel runs, or nothing if that is chosen in each run.
  std::string plugin;

  /// Of its first output.
  DType dtype = DType::unknown;
  PartialShape shape = PartialShape::unknown();

  /// The earlier steps that made its inputs, by their places in the plan. Only `warm` gives them.
  std::vector<size_t> sources = {};
};

/// A step that has run.
struct TimedStep {
  StepInfo info;

  /// How many branches and loops it lies in.
  int depth = 0;

  /// With that of the steps inside it.
  std::chrono::nanoseconds time = {};
};

/// What a function does for one set of input shapes.
struct PlanInfo {
  std::vector<StepInfo> steps;

  /// The one block of memory in which inner values and workspaces take turns.
  int64_t arena_bytes = 0;
};

/// How one run goes.
struct RunOptions {
  /// Dense tensors to write outputs into, each with its output's name, dtype and shape.
  NamedTensors outputs = {};

  Cancellation cancellation = {};

  /// If set, gets the time of each step of the plan. The device is synchronized after each.
  std::vector<std::chrono::nanoseconds>* step_times = nullptr;

  /// If set, is told of each step as it ends, those inside branches and loops too. The device is
  /// synchronized after each.
  std::function<void(TimedStep)> on_step = nullptr;
};

/// A graph that is ready to run, on any number of threads at once. Copies share their plans.
class Function {
 public:
  /// Runs it on inputs from any device. The outputs share no memory with them. An optional input
  /// replaces the graph's constant for this call.
  NamedTensors operator()(const NamedTensors& inputs, const RunOptions& options = {}) const;

  /// The same, with inputs and outputs in the graph's order, and no optional input.
  [[nodiscard]] std::vector<Tensor> run(std::span<const Tensor> inputs,
                                        const RunOptions& options = {}) const;

  /// Makes the plan for these input shapes now, and describes it. An input that is left out, or
  /// lacks a dtype or shape, takes what the graph declares.
  PlanInfo warm(const std::vector<ValueType>& inputs = {},
                const Cancellation& cancellation = {}) const;

  /// Starts a stream of calls, which carries over what `CompileOptions::state` names.
  [[nodiscard]] Session session() const;

  [[nodiscard]] size_t cached_plan_count() const;

  /// Drops the cached plans, and what was packed for them alone.
  void trim() const;

  [[nodiscard]] const Graph& graph() const { return graph_; }
  [[nodiscard]] Device device() const;
  [[nodiscard]] const CompileOptions& options() const;

 private:
  friend struct detail::Access;

  Function(Graph graph, std::shared_ptr<detail::FunctionState> state);

  /// The function of `graph().requiring(names)`, which is kept for the next such call.
  [[nodiscard]] Function requiring(const std::vector<std::string>& names) const;

  Graph graph_;
  std::shared_ptr<detail::FunctionState> state_;
};

}  // namespace tenon
