#pragma once

#include <tenon/abi.h>

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <tenon/core/graph.hpp>
#include <vector>

#include "base/recent.hpp"
#include "graph/subgraph_facts.hpp"
#include "plugin/operator_state.hpp"
#include "schema/attribute_set.hpp"

namespace tenon::detail {

/// An input of a graph, a constant, or an output of a node.
struct GraphValue {
  std::string name;
  int32_t producer = -1;

  /// In host memory, and marked as a constant. In a finished graph it may be a weight's stand-in.
  Tensor constant = {};
};

/// A call. Its outputs are consecutive values.
struct GraphNode {
  std::string name;
  const OperatorState* op;
  std::shared_ptr<const AttributeSet> attributes;
  std::vector<int32_t> inputs;
  int32_t first_output;
  int32_t output_count;
};

/// The nodes and values of a graph, with each node after those that make its inputs.
struct GraphBody {
  std::vector<GraphValue> values;
  std::vector<GraphNode> nodes;
  std::vector<ValueType> inputs;
  std::vector<ValueType> outputs;
  std::vector<int32_t> input_values;
  std::vector<int32_t> output_values;

  /// The constants that a caller may replace, and the values that they are.
  std::vector<ValueType> optional_inputs;
  std::vector<int32_t> optional_values;

  /// The numbers that a file suggests for the names of sizes, where nothing else is given.
  std::map<std::string, int64_t> usual_sizes;

  /// What the file's reader warned of.
  std::vector<std::string> warnings;

  /// Whether it came from a file, whose size names are only hints.
  bool is_imported = false;

  /// How many levels of subgraphs it holds.
  int nesting = 0;

  /// Whether any node has side effects.
  bool is_effectful = false;

  /// Marks the values that those marked need, and lists the nodes that make them, in order.
  [[nodiscard]] std::vector<int32_t> nodes_for(std::vector<bool>& needed, bool side_effects) const;

  /// The nodes that an output needs or that have side effects, in order.
  [[nodiscard]] std::vector<int32_t> nodes_to_run() const;

  /// The places of the optional inputs that have one of these names, in order.
  [[nodiscard]] std::vector<size_t> optional_inputs_among(
      const std::vector<std::string>& names) const;

  /// Such as "graph input 'x'" or "output 0 of dense1".
  [[nodiscard]] std::string origin_of(int32_t value) const;

  /// For a name that is no input's, or that is given twice.
  [[noreturn]] void reject_input_name(std::string_view name) const;
};

/// Whether an operator has side effects, or a graph among the attributes of its call has.
bool has_side_effects(const OperatorState& op, AttributeSlots attributes);

}  // namespace tenon::detail

/// What is behind a Graph, and behind a graph attribute.
struct TenonGraph : tenon::detail::GraphBody, std::enable_shared_from_this<TenonGraph> {
 public:
  TenonGraph(tenon::detail::RuntimeState& runtime, GraphBody body);

  [[nodiscard]] tenon::detail::RuntimeState& runtime() const { return runtime_; }
  [[nodiscard]] tenon::Graph handle() const;

  /// What is known of it as a subgraph. A loop's hook infers its body several times, and each run
  /// of a branch infers it again: without this, nested loops would take exponential time.
  [[nodiscard]] tenon::detail::Recent<const tenon::detail::SubgraphFacts>& facts() const {
    return facts_;
  }

 private:
  /// A few for each level at which a graph can lie.
  static constexpr size_t kMostFacts = 512;

  tenon::detail::RuntimeState& runtime_;
  mutable tenon::detail::Recent<const tenon::detail::SubgraphFacts> facts_{kMostFacts};
};
