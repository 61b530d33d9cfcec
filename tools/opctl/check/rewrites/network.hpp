/// The case of a rewrite: a few calls, with the elements that they start from.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <tenon/tenon.hpp>
#include <vector>

#include "opctl/check/case.hpp"

namespace tenon::opctl::check {

/// An output of a network's node. The default one is an absent input.
struct Wire {
  int node = -1;
  int output = 0;

  explicit operator bool() const { return node >= 0; }
  bool operator==(const Wire&) const = default;
};

/// A graph that belongs to no runtime, and is easy to edit. Its nodes are in any order, and those
/// that no output needs do not count.
struct Network {
  /// A call, or without an operator a leaf: an input or a constant.
  struct Node {
    std::string op = {};
    std::vector<Wire> inputs = {};
    std::vector<Setting> settings = {};
    std::optional<int> output_count = std::nullopt;

    Operand operand = {};
    bool is_constant = false;

    [[nodiscard]] bool is_leaf() const { return op.empty(); }
  };

  std::vector<Node> nodes;
  std::vector<Wire> outputs;

  /// One call, in which the inputs that the hooks read are constants.
  [[nodiscard]] static Network of(const Schema& schema, const Case& call);

  /// A graph, given its inputs. Nothing if it holds another graph.
  [[nodiscard]] static std::optional<Network> of(const Graph& graph,
                                                 const std::vector<Operand>& inputs);

  /// Reads what `text_of` writes.
  [[nodiscard]] static Network parse(const Runtime& runtime, std::string_view text);

  Wire add_leaf(Operand operand, bool is_constant);

  /// A node for a call, on new leaves.
  [[nodiscard]] Node call_on_leaves(const Schema& schema, const Case& call);

  /// The nodes that count, each after those that it needs; and the leaves among them.
  [[nodiscard]] std::vector<int> order() const;
  [[nodiscard]] std::vector<int> leaves() const;
};

/// Such as "v0=input([1., 2.]), v1=sigmoid(v0), v2=multiply(v0, v1), v2".
std::string text_of(const Network& network);

/// A network in a runtime.
struct BuiltNetwork {
  Graph graph;

  /// The leaves that are the graph's inputs.
  std::vector<int> input_nodes;

  /// By node, the dtype and shape of each output, in an operand of ones.
  std::vector<std::vector<Operand>> types;
};

/// Nothing if the hooks reject a call, or a value is large or has a size that only a run can tell.
std::optional<BuiltNetwork> build(const Runtime& runtime, const Network& network);

}  // namespace tenon::opctl::check
