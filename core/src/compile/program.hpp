#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/digest.hpp"
#include "base/small_vector.hpp"
#include "call/diagnosis.hpp"
#include "graph/graph_state.hpp"
#include "infer/fact.hpp"

namespace tenon::detail {

/// A graph in the form that the compiler edits. A size is a number, an expression over the
/// program's `Symbols`, or unknown until the run.
class Program {
 public:
  /// The number of a node or of a value.
  using Id = int32_t;
  static constexpr Id kNone = -1;

  /// The node whose inputs are the program's outputs. It has no operator.
  static constexpr Id kSink = 0;

  struct Use {
    Id node;
    int32_t slot;
  };

  struct Value {
    /// A tensor without elements, which is marked if the value is a constant.
    Tensor type;
    Id producer = kNone;
    std::vector<Use> uses = {};

    /// Whether it stands in for an input of which only the type is read.
    bool is_placeholder = false;

    /// Of a constant or placeholder: stands for how it is made.
    Digest recipe = {};

    /// Of a constant, once it has been computed. It may be a weight's stand-in.
    std::shared_ptr<const Tensor> elements = nullptr;

    /// Of a list of sizes, which each plan makes a constant of: its elements.
    std::optional<std::vector<TenonDim>> sizes = {};

    /// Whether it would be a constant if its sizes were numbers, but is computed in each run.
    bool follows_sizes = false;
  };

  /// A folded node makes constants. It runs when they are needed, and counts as no use.
  enum class State : uint8_t { live, folded, dropped };

  struct Node {
    const OperatorState* op = nullptr;
    std::shared_ptr<const AttributeSet> attributes = nullptr;
    std::vector<Id> inputs = {};

    /// The graph's node that it came from, which gives it its name and its place in the order.
    int32_t source = -1;

    State state = State::live;

    /// Whether it runs even if nothing uses its outputs, for its effects or for its errors.
    bool must_run = false;

    /// Whether a rewrite that applied has made or seen it, and so may do its work in another way.
    bool is_replaced = false;

    std::vector<Id> outputs = {};

    /// Per input, where this node is in that value's uses.
    std::vector<int32_t> use_places = {};
  };

  Program(const GraphBody& graph, const DeviceState& device)
      : graph_(graph), device_(device), nodes_(1) {}

  [[nodiscard]] Value& value(Id id) { return values_[id]; }
  [[nodiscard]] const Value& value(Id id) const { return values_[id]; }
  [[nodiscard]] const Node& node(Id id) const { return nodes_[id]; }
  [[nodiscard]] Id value_count() const { return static_cast<Id>(values_.size()); }
  [[nodiscard]] Id node_count() const { return static_cast<Id>(nodes_.size()); }

  [[nodiscard]] TensorState& type(Id value) const;

  /// Null for an absent input.
  [[nodiscard]] SmallVector<const TenonTensor*> types(std::span<const Id> values) const;

  [[nodiscard]] Fact fact(Id value) const;

  /// Whether it is there, and holds 16-bit floats.
  [[nodiscard]] bool is_half(Id value) const;
  [[nodiscard]] bool takes_halves(const Node& node) const;

  [[nodiscard]] const GraphNode& source_of(const Node& node) const {
    return graph_.nodes[node.source];
  }

  /// Whether its sizes or its elements differ from shape to shape.
  [[nodiscard]] bool varies(Id value) const;

  /// Whether all that a node's hooks read is known before the run, so that they have checked it.
  [[nodiscard]] bool is_checked(const Node& node) const;

  /// Whether it is checked, and the shapes of its outputs are known before the run too.
  [[nodiscard]] bool is_static(const Node& node) const;

  /// The implementations to try for a node on a device, in order.
  [[nodiscard]] SmallVector<const Implementation*> choices(const Node& node,
                                                           const DeviceState& device) const;

  /// The first of those on the program's device, if it is an elementwise body; otherwise null.
  /// Another plugin's kernel that yields is passed over.
  [[nodiscard]] const Implementation* body_of(const Node& node) const;

  Id add_value(Value value);
  Id add_node(Node node, std::vector<Tensor> output_types);
  void set_outputs(std::vector<Id> outputs);

  /// Moves every use of a value to another.
  void replace(Id old, Id replacement);

  /// Drops a node whose work others do now, unless it is still in use.
  void retire(Id id);

  void set_replaced(Id id, bool is_replaced) { nodes_[id].is_replaced = is_replaced; }

  /// Drops every node from `first` on, which no earlier one may use.
  void discard_from(Id first);

  /// Drops those `candidates` that nothing uses, and then the nodes that only they used. What fails
  /// eagerly must fail in every mode, so one that can fail stays, unless it is replaced.
  void sweep(std::vector<Id> candidates);

  /// The nodes from `first` on.
  [[nodiscard]] std::vector<Id> nodes_from(Id first) const;

  /// The live nodes, each after those that it needs and otherwise in the graph's order.
  [[nodiscard]] std::vector<Id> running_order() const;

  /// What an error says of a call that came from the graph's node `source`.
  [[nodiscard]] CallSite site_of(const Node& node) const;

 private:
  [[nodiscard]] bool is_used(const Node& node) const;
  void drop(Id id);
  void link(Id node, int32_t slot);
  void unlink(Id node, int32_t slot);

  const GraphBody& graph_;
  const DeviceState& device_;
  std::deque<Value> values_;
  std::deque<Node> nodes_;
};

inline bool is_converter(const OperatorState& op) {
  return (op.hooks.flags & TENON_OPERATOR_CONVERTS) != 0;
}

/// Names a call after the graph's node that it came from, and if it still is that call, says where
/// its inputs came from.
CallSite site_in_graph(const GraphBody& graph, int32_t source, const OperatorState& op,
                       Inputs inputs);

}  // namespace tenon::detail
