#include "partitions.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <ranges>
#include <unordered_map>

#include "excerpt.hpp"
#include "host_version.hpp"

namespace tenon::ort {
namespace {

/// Nodes by their places in the graph's order, which rise.
using Places = std::span<const size_t>;

bool is_taken(const Ort::ConstNode& node) {
  const char* provider = nullptr;
  Ort::ThrowOnError(Ort::GetApi().Node_GetEpName(node, &provider));
  return provider != nullptr && *provider != '\0';
}

bool has_subgraphs(const Ort::ConstNode& node) { return !node.GetSubgraphs().empty(); }

/// Whether a node can be imported depends on its attributes, its dtypes and the plugins, so the one
/// way to know is to try.
class Partitioner {
 public:
  Partitioner(const Runtime& runtime, const Ort::ConstGraph& graph,
              const RefusalListener& on_refusal)
      : runtime_(runtime),
        graph_(graph),
        on_refusal_(on_refusal),
        nodes_(graph.GetNodes()),
        is_claimed_(nodes_.size(), false) {
    for (size_t place = 0; place < nodes_.size(); ++place) {
      for (const Ort::ConstValueInfo& value : values_read_by(nodes_[place])) {
        readers_[value.GetName()].push_back(place);
      }
    }
  }

  std::vector<Nodes> run() {
    std::vector<size_t> all(nodes_.size());
    std::iota(all.begin(), all.end(), 0);
    if (all.empty()) {
      return {};
    }

    // ONNX Runtime asks about a subgraph first. If all of it can be imported, it is left to be
    // claimed as part of the node that holds it.
    if (claim(all)) {
      const bool waits = host_hands_over_captures() && graph_.GetParentNode() != nullptr;
      return waits || outputs_of(all).empty() ? std::vector<Nodes>()
                                              : std::vector<Nodes>(1, nodes_);
    }

    std::vector<Nodes> partitions;
    for (const std::vector<size_t>& group : groups() | std::views::values) {
      if (!outputs_of(group).empty() && refusal_of(group).empty()) {
        partitions.push_back(nodes_at(group));
      }
    }
    return partitions;
  }

 private:
  [[nodiscard]] Nodes nodes_at(Places places) const {
    Nodes nodes;
    for (const size_t place : places) {
      nodes.push_back(nodes_[place]);
    }
    return nodes;
  }

  [[nodiscard]] Places readers_of(const Ort::ConstValueInfo& value) const {
    const auto found = value == nullptr ? readers_.end() : readers_.find(value.GetName());
    return found == readers_.end() ? Places() : found->second;
  }

  /// What these nodes make, and something else needs.
  [[nodiscard]] std::vector<Ort::ConstValueInfo> outputs_of(Places places) const {
    const auto is_outside = [&](size_t node) { return !std::ranges::binary_search(places, node); };
    std::vector<Ort::ConstValueInfo> outputs;
    for (const size_t place : places) {
      for (const Ort::ConstValueInfo& value : nodes_[place].GetOutputs()) {
        if (value != nullptr &&
            (value.IsGraphOutput() || std::ranges::any_of(readers_of(value), is_outside))) {
          outputs.push_back(value);
        }
      }
    }
    return outputs;
  }

  /// Empty if they can be imported together.
  [[nodiscard]] std::string refusal_of(Places places) const {
    const Nodes nodes = nodes_at(places);
    if (std::ranges::any_of(nodes, is_taken)) {
      return "another provider has it";
    }
    if (!host_hands_over_captures() && std::ranges::any_of(nodes, has_subgraphs)) {
      return "this version of ONNX Runtime does not hand over what a subgraph captures";
    }

    try {
      import_excerpt(runtime_, graph_, nodes, outputs_of(places));
      return "";
    } catch (const std::exception& error) {
      return error.what();
    }
  }

  /// Halves the nodes until it has found those that cannot be imported. Tells whether all can.
  bool claim(Places places) {
    const std::string refusal = refusal_of(places);
    if (refusal.empty()) {
      for (const size_t place : places) {
        is_claimed_[place] = true;
      }
    } else if (places.size() > 1) {
      claim(places.first(places.size() / 2));
      claim(places.subspan(places.size() / 2));
    } else {
      const Ort::ConstNode& node = nodes_[places[0]];
      on_refusal_("Tenon leaves node '" + node.GetName() + "' (" + node.GetOperatorType() +
                  "): " + refusal);
    }
    return refusal.empty();
  }

  /// The claimed nodes, by the most times that a path from them to an output enters a group again.
  /// So no path leaves a group and returns to it, and what unpacks a weight stays with its reader.
  [[nodiscard]] std::map<int, std::vector<size_t>> groups() const {
    std::vector<int> depths(nodes_.size(), 0);
    for (size_t place = nodes_.size(); place-- > 0;) {
      for (const Ort::ConstValueInfo& value : nodes_[place].GetOutputs()) {
        for (const size_t reader : readers_of(value)) {
          const bool enters = !is_claimed_[place] && is_claimed_[reader];
          depths[place] = std::max(depths[place], depths[reader] + (enters ? 1 : 0));
        }
      }
    }

    std::map<int, std::vector<size_t>> by_depth;
    for (size_t place = 0; place < nodes_.size(); ++place) {
      if (is_claimed_[place]) {
        by_depth[depths[place]].push_back(place);
      }
    }
    return by_depth;
  }

  const Runtime& runtime_;
  Ort::ConstGraph graph_;
  const RefusalListener& on_refusal_;
  Nodes nodes_;
  std::vector<bool> is_claimed_;
  std::unordered_map<std::string, std::vector<size_t>> readers_;
};

}  // namespace

std::vector<Nodes> find_partitions(const Runtime& runtime, const Ort::ConstGraph& graph,
                                   const RefusalListener& on_refusal) {
  return Partitioner(runtime, graph, on_refusal).run();
}

}  // namespace tenon::ort
