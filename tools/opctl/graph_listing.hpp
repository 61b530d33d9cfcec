#pragma once

#include <string>
#include <tenon/tenon.hpp>
#include <vector>

#include "opctl/dot.hpp"
#include "opctl/json.hpp"

namespace tenon::opctl {

/// A graph with the type of each value, for people and programs to read.
class GraphListing {
 public:
  GraphListing(const Graph& graph, const Inference& inference);

  /// Writes a line for each input, node and output to stdout, with subgraphs indented.
  void print(const std::string& indent = "") const;

  [[nodiscard]] Json json() const;

  /// Returns the numbers of its outputs in the drawing.
  std::vector<int> draw(Dot& dot) const;

 private:
  [[nodiscard]] GraphListing listing_within(const Graph::Node& node, const Graph& subgraph) const;
  [[nodiscard]] std::string argument_text(int32_t value) const;
  [[nodiscard]] std::string call_text(const Graph::Node& node) const;
  [[nodiscard]] Json node_as_json(const Graph::Node& node) const;

  Graph graph_;

  /// By the numbers of the values.
  std::vector<ValueType> types_;
};

}  // namespace tenon::opctl
