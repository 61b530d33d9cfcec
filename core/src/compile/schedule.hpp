#pragma once

#include <tenon/abi.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <tenon/core/function.hpp>
#include <unordered_map>
#include <vector>

#include "call/kernel.hpp"
#include "compile/symbols.hpp"
#include "graph/graph_state.hpp"

namespace tenon::detail {

/// A tensor's layout, a constant or a prepared kernel. All operands and steps that are alike share
/// one, so a model of many equal layers has few.
struct Part {
  /// Of an operand: its type and strides, and its elements too unless it lies in a buffer.
  Tensor tensor = {};
  int64_t byte_offset = 0;

  std::shared_ptr<const Kernel> kernel = nullptr;

  /// Of a buffer for that tensor, or of that kernel's workspace.
  int64_t bytes = 0;
};

/// A program as steps on buffers. It serves every set of input shapes that its symbols allow and
/// for which its parts come out alike. It never changes.
struct Schedule {
  /// The number of a part, a buffer, an operand or a step.
  using Id = int32_t;
  static constexpr Id kNone = -1;

  /// Makes some of the parts for the numbers of one shape, from those before them.
  struct Fitting {
    /// Gives a digest of all that the schedule relies on, such as whether a view is dense.
    std::function<Digest(std::vector<Part>&, const Numbers&, const Cancellation&)> fit;
    Digest outcome;
  };

  /// Memory that one or more operands are views of.
  struct Buffer {
    enum class Kind : uint8_t {
      arena,     ///< At an offset in the arena.
      result,    ///< A tensor that kernels write directly. It is `output`, or an output views it.
      held,      ///< A tensor that arrives in the run: an input, or what a call has made.
      constant,  ///< The elements of its part, of which a view differs from shape to shape.
    };

    Kind kind;

    /// The one that gives its size, or its elements.
    Id part;

    int32_t output = -1;

    /// Unless it is in the arena, the operand that is that very tensor.
    Id whole = kNone;

    /// Of a held one: whether steps rely on its being dense and on the schedule's device.
    bool is_placed = false;

    /// Of a held one that lies as a growing tensor does, and so not densely: the axis of its rows.
    int32_t row_axis = -1;

    std::vector<Id> operands = {};
  };

  struct Operand {
    Id part;

    /// Without one it is a constant or empty, or only its type is read.
    Id buffer = kNone;

    /// The part of a dense tensor of its type, which operands share if their types are equal.
    Id type = kNone;

    /// Whether it has as many elements as its buffer.
    bool is_as_large = false;
  };

  /// The elementwise operators of a step, in the form that a device reads.
  struct Group {
    std::vector<std::shared_ptr<const AttributeSet>> attributes;
    std::vector<std::vector<int32_t>> operands;
    std::vector<TenonGroupStep> steps;
    std::vector<const TenonGroupStep*> step_pointers;
    TenonGroup raw;
  };

  /// The constants that a call may hand to its subgraphs, with digests that stand for them.
  using Captures = std::unordered_map<const TensorState*, Digest>;

  struct Step {
    enum class Kind : uint8_t {
      kernel,  ///< A prepared kernel.
      copy,    ///< Makes its input dense.
      append,  ///< Writes its other inputs as rows behind the first, which is state.
      call,    ///< An eager call, for what cannot be decided before the run.
    };

    Kind kind;

    /// The graph's node that it came from.
    int32_t source;

    std::vector<const OperatorState*> ops = {};
    std::shared_ptr<const AttributeSet> attributes = nullptr;
    std::vector<Id> inputs = {};
    std::vector<Id> outputs = {};

    std::shared_ptr<const Group> group = nullptr;
    std::shared_ptr<const Captures> captures = nullptr;

    /// A part and a buffer.
    Id kernel = kNone;
    Id workspace = kNone;

    /// The held buffers that no later step reads.
    std::vector<Id> releases = {};
  };

  /// An input that must arrive with room for the rows of the operand `grown`.
  struct Room {
    size_t input;
    int32_t axis;
    Id grown;
  };

  /// What happens to a buffer in the arena.
  struct Turn {
    enum class Kind : uint8_t { begins, ends };

    Kind kind;
    Id buffer;

    /// Of one that begins: the buffer whose place it takes over, if any.
    Id donor = kNone;
  };

  const GraphBody& graph;
  DeviceState& device;
  Mode mode;
  std::unique_ptr<const Symbols> symbols = nullptr;

  /// Whether some conflicts show only when the whole graph is inferred for a shape.
  bool needs_inference = false;

  /// If set, the outputs are the inputs of this graph, whose own are the function's.
  std::shared_ptr<const TenonGraph> sequel = nullptr;

  /// The folded constants that it uses, which stay in the function's cache for as long.
  std::vector<std::shared_ptr<const Tensor>> constants = {};

  /// The first buffers are the inputs'.
  std::vector<Buffer> buffers = {};
  std::vector<Operand> operands = {};
  std::vector<Step> steps = {};

  /// Operands, in the graph's order.
  std::vector<Id> inputs = {};
  std::vector<Id> outputs = {};
  std::vector<Room> rooms = {};

  /// Those of the first shape, and how to make the ones that differ for another.
  std::vector<Part> parts = {};
  std::vector<Fitting> fittings = {};

  std::vector<Turn> turns = {};

  /// Whether its steps are recorded once and then replayed. All its buffers are then in the arena.
  bool replays = false;
};

}  // namespace tenon::detail
