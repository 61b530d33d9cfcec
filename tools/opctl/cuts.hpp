#pragma once

#include <string>
#include <tenon/tenon.hpp>
#include <vector>

namespace tenon::opctl {

/// The places between a graph's nodes at which `Graph::select` can cut it in two. What comes before
/// a cut compiles much as it does in the whole, which it would not if every value were an output.
class Cuts {
 public:
  explicit Cuts(const Graph& graph);

  /// They are numbered in the graph's order.
  [[nodiscard]] size_t count() const { return places_.size(); }

  /// The names of the nodes' outputs that cross a cut, the latest first.
  [[nodiscard]] std::vector<std::string> crossing(size_t cut) const;

 private:
  /// An output of a node. The graph's own outputs are used after the last node.
  struct Lifetime {
    std::string name;
    size_t producer;
    size_t last_user;
  };

  std::vector<Lifetime> lifetimes_;

  /// How many nodes come before each cut.
  std::vector<size_t> places_;
};

/// The value that `Graph::select` takes a name to mean, or `Graph::kAbsent`.
int32_t value_named(const Graph& graph, const std::string& name);

/// Runs a part of a model, on those of the model's inputs that it needs.
NamedTensors run_part(const Graph& part, const CompileOptions& options, const NamedTensors& inputs);

}  // namespace tenon::opctl
