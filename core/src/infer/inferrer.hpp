#pragma once

#include <tenon/abi.h>

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "call/abstract_call.hpp"
#include "call/diagnosis.hpp"
#include "dims/dim_store.hpp"
#include "graph/graph_state.hpp"
#include "infer/fact.hpp"

namespace tenon::detail {

/// Works out the dtypes and shapes of a graph's values. A conflict is thrown. The graph may grow.
class Inferrer final : private ShapeListener {
 public:
  /// Whether a hook may read, as an element of an input, a size that only the run can tell. It may
  /// take that at its word, though a number such as 0 would mean something else. A run cannot
  /// rely on such a guess.
  enum class Guesses : uint8_t { allowed, refused };

  explicit Inferrer(const GraphBody& graph, Guesses guesses = Guesses::allowed)
      : graph_(graph), guesses_(guesses) {}

  [[nodiscard]] DimStore& dims() { return dims_; }

  /// Each name becomes one symbol, and each "?" a symbol of its own.
  void set_input(size_t input, DType dtype, const PartialShape& shape);

  /// The dims are this store's. An unknown size becomes a symbol.
  void set_input(size_t input, Fact fact);

  /// Runs every node's hooks until nothing more is learnt.
  void run();

  /// The same, after setting each input's type.
  void run(std::span<const ValueType> inputs);

  /// Runs one node's hooks, unless they have seen all that is known. Tells whether they ran.
  bool visit(size_t index);

  /// Forgets the nodes and values that the graph no longer has.
  void shrink();

  /// With every bound symbol replaced.
  [[nodiscard]] Fact fact(int32_t value);
  [[nodiscard]] PartialShape shape_of(int32_t value);

  /// A node's attributes, with the unknown sizes that inference has found.
  [[nodiscard]] std::shared_ptr<const AttributeSet> settled_attributes(size_t index);

 private:
  void refine_input(int input, Sizes shape) override;
  TenonDim data_dependent_size(int key, TenonDim upper_bound) override;
  void set_contents(int output, Sizes elements) override;

  void grow();
  void learn_from_output(const GraphNode& node);
  void run_hooks(const GraphNode& node, const std::vector<Fact>& inputs, AttributeSlots attributes);
  void offer_contents(AbstractCall& call, size_t input, const Fact& fact);
  void refine(int32_t value, Sizes shape);
  void learn(int32_t value, const TenonTensor& type, DimStore::Origin origin);

  /// The sizes of a node's attribute, with a symbol for each unknown one.
  std::vector<TenonDim> sizes_in(size_t node, size_t attribute);

  [[nodiscard]] CallSite site_of_node(const GraphNode& node);

  const GraphBody& graph_;
  Guesses guesses_;
  DimStore dims_;
  std::vector<Fact> facts_;
  std::map<std::string, TenonDim, std::less<>> named_sizes_;

  /// Per node, what its hooks were last given.
  std::vector<Digest> seen_;

  /// By node and key, and by node and attribute.
  std::map<std::pair<size_t, int>, TenonDim> data_dependent_sizes_;
  std::map<std::pair<size_t, size_t>, std::vector<TenonDim>> attribute_sizes_;

  // Of the node whose shape hook is running.
  size_t node_ = 0;
  std::vector<Tensor> offered_;
  std::map<int, std::vector<TenonDim>> stated_contents_;
};

}  // namespace tenon::detail
