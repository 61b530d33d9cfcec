#pragma once

#include <tenon/abi.h>

#include <cstdint>
#include <memory>
#include <tenon/core/function.hpp>
#include <vector>

#include "call/kernel.hpp"
#include "graph/graph_state.hpp"

namespace tenon::detail {

/// All that is decided about running a graph on one set of input shapes. It never changes.
struct Plan {
  /// The number of a buffer, an operand or a step.
  using Id = int32_t;
  static constexpr Id kNone = -1;

  /// Memory that one or more operands are views of.
  struct Buffer {
    enum class Kind : uint8_t {
      arena,   ///< At `offset` in the arena.
      result,  ///< The tensor that is returned as `output`, and that kernels write directly.
      held,    ///< A tensor that arrives in the run: an input, or what a call has made.
    };

    Kind kind;
    int64_t bytes = 0;
    int64_t offset = 0;
    int32_t output = -1;

    /// Unless it is in the arena, the operand that is that very tensor.
    Id whole = kNone;

    /// Of a held one: whether the plan relies on its being dense and on the plan's device.
    bool is_placed = false;

    std::vector<Id> operands = {};
  };

  struct Operand {
    /// Its type and strides. Without a buffer it is a constant or empty, and has its elements too.
    Tensor tensor;
    Id buffer = kNone;
    int64_t byte_offset = 0;
  };

  /// The elementwise operators of a step, in the form that a device reads.
  struct Group {
    std::vector<std::shared_ptr<const AttributeSet>> attributes;
    std::vector<std::vector<int32_t>> operands;
    std::vector<TenonGroupStep> steps;
    std::vector<const TenonGroupStep*> step_pointers;
    TenonGroup raw;
  };

  struct Step {
    enum class Kind : uint8_t {
      kernel,  ///< A prepared kernel.
      copy,    ///< Makes its input dense.
      call,    ///< An eager call, for what cannot be decided before the run.
    };

    Kind kind;

    /// The graph's node that it came from.
    int32_t source;

    std::vector<const OperatorState*> ops = {};
    std::shared_ptr<const AttributeSet> attributes = nullptr;
    std::vector<Id> inputs = {};
    std::vector<Id> outputs = {};

    std::unique_ptr<Group> group = nullptr;
    std::unique_ptr<Kernel> kernel = nullptr;
    Id workspace = kNone;

    /// The held buffers that no later step reads.
    std::vector<Id> releases = {};
  };

  const GraphBody& graph;
  DeviceState& device;
  Mode mode;

  /// The folded constants that it uses, which stay in the function's cache for as long.
  std::vector<std::shared_ptr<const Tensor>> constants = {};

  /// The first buffers are the inputs'.
  std::vector<Buffer> buffers = {};
  std::vector<Operand> operands = {};
  std::vector<Step> steps = {};

  /// Operands, in the graph's order.
  std::vector<Id> inputs = {};
  std::vector<Id> outputs = {};

  int64_t arena_bytes = 0;

  /// Whether its steps are recorded once and then replayed. All its buffers are then in the arena.
  bool replays = false;
};

}  // namespace tenon::detail
