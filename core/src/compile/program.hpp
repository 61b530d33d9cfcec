#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <span>
#include <vector>

#include "base/digest.hpp"
#include "base/small_vector.hpp"
#include "call/diagnosis.hpp"
#include "graph/graph_state.hpp"

namespace tenon::detail {

/// A graph for one set of input shapes, in the form that the compiler edits.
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

    /// Of a constant, once it has been computed.
    std::shared_ptr<const Tensor> elements = nullptr;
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
    std::vector<Id> outputs = {};

    /// Per input, where this node is in that value's uses.
    std::vector<int32_t> use_places = {};
  };

  explicit Program(const GraphBody& graph) : graph_(graph), nodes_(1) {}

  [[nodiscard]] Value& value(Id id) { return values_[id]; }
  [[nodiscard]] const Value& value(Id id) const { return values_[id]; }
  [[nodiscard]] const Node& node(Id id) const { return nodes_[id]; }
  [[nodiscard]] Id value_count() const { return static_cast<Id>(values_.size()); }
  [[nodiscard]] Id node_count() const { return static_cast<Id>(nodes_.size()); }

  [[nodiscard]] TensorState& type(Id value) const;

  /// Null for an absent input.
  [[nodiscard]] SmallVector<const TenonTensor*> types(std::span<const Id> values) const;

  /// Whether the shapes of all of a node's inputs and outputs are known.
  [[nodiscard]] bool is_concrete(const Node& node) const;

  /// The first implementation to try for a node on a device, or null.
  [[nodiscard]] const Implementation* first_choice(const Node& node,
                                                   const DeviceState& device) const;

  Id add_value(Value value);
  Id add_node(Node node, std::vector<Tensor> output_types);
  void set_outputs(std::vector<Id> outputs);

  /// Moves every use of a value to another.
  void replace(Id old, Id replacement);

  /// Drops a node that nothing uses, and then those that only it used.
  void drop_if_unused(Id node);

  /// The same for each node from `first` on.
  void drop_unused_from(Id first);

  /// The live nodes, each after those that it needs and otherwise in the graph's order.
  [[nodiscard]] std::vector<Id> schedule() const;

  /// What an error says of a call that came from the graph's node `source`.
  [[nodiscard]] CallSite site_of(const Node& node) const;

 private:
  void link(Id node, int32_t slot);
  void unlink(Id node, int32_t slot);

  const GraphBody& graph_;
  std::deque<Value> values_;
  std::deque<Node> nodes_;
};

/// Names a call after the graph's node that it came from, and if it still is that call, says where
/// its inputs came from.
CallSite site_in_graph(const GraphBody& graph, int32_t source, const OperatorState& op,
                       Inputs inputs);

}  // namespace tenon::detail
