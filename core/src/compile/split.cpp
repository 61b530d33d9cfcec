#include "compile/split.hpp"

#include <algorithm>
#include <ranges>
#include <vector>

#include "graph/copy_node.hpp"
#include "infer/inferrer.hpp"
#include "tensor/tensor_state.hpp"

namespace tenon::detail {
namespace {

/// A layer is a call that reads a constant of at least this size.
constexpr int64_t kFewestLayerBytes = int64_t{32} << 10;

/// With fewer layers after an open size, a second plan costs more than it saves.
constexpr int kFewestOpenLayers = 4;

/// With more calls that open such sizes, as a mixture of experts has, few runs would share a plan.
constexpr int kMostOpenings = 2;

/// The most that a value's elements depend on.
enum class Basis : uint8_t { constants, weights, sizes, data };

std::vector<Basis> bases_of(const GraphBody& graph) {
  std::vector<Basis> bases(graph.values.size(), Basis::data);
  for (size_t value = 0; value < bases.size(); ++value) {
    if (const TensorState* constant = Access::state(graph.values[value].constant)) {
      bases[value] = bytes_of(*constant) < kFewestLayerBytes ? Basis::constants : Basis::weights;
    }
  }

  for (const GraphNode& node : graph.nodes) {
    Basis basis =
        has_side_effects(*node.op, node.attributes->slots()) ? Basis::data : Basis::constants;
    for (size_t slot = 0; slot < node.inputs.size(); ++slot) {
      if (const int32_t input = node.inputs[slot]; input != Graph::kAbsent) {
        const Basis most = node.op->input_slot(slot).shape_only ? Basis::sizes : Basis::data;
        basis = std::max(basis, std::min(bases[input], most));
      }
    }
    std::fill_n(bases.begin() + node.first_output, node.output_count, basis);
  }
  return bases;
}

/// Whether the sizes of a node's outputs may depend on the elements of the graph's inputs.
bool takes_sizes_from_data(const GraphNode& node, const std::vector<Basis>& bases) {
  for (size_t slot = 0; slot < node.inputs.size(); ++slot) {
    if (node.inputs[slot] != Graph::kAbsent && bases[node.inputs[slot]] == Basis::data &&
        (node.op->schema.data_dependent || node.op->input_slot(slot).contents)) {
      return true;
    }
  }
  return false;
}

auto present_inputs(const GraphNode& node) {
  return node.inputs | std::views::filter([](int32_t input) { return input != Graph::kAbsent; });
}

auto output_values(const GraphNode& node) {
  return std::views::iota(node.first_output, node.first_output + node.output_count);
}

class Splitter {
 public:
  Splitter(const GraphBody& graph, std::span<const Tensor> inputs)
      : graph_(graph),
        needed_(graph.nodes_to_run()),
        bases_(bases_of(graph)),
        is_late_(graph.values.size()) {
    Inferrer inferrer(graph, Inferrer::Guesses::refused);
    for (size_t input = 0; input < inputs.size(); ++input) {
      inferrer.set_input(input, Fact::of(state_of(inputs[input])));
    }
    inferrer.run();
    for (int32_t value = 0; value < std::ssize(graph.values); ++value) {
      is_open_.push_back(!is_concrete(inferrer.fact(value).header()));
    }
  }

  std::optional<Split> split() {
    const std::vector<int32_t> openings = find_openings();
    if (std::ssize(openings) > kMostOpenings) {
      return std::nullopt;
    }

    mark_what_follows(openings);
    const auto is_late_layer = [this](int32_t index) {
      return is_late_[graph_.nodes[index].first_output] && is_open_layer(graph_.nodes[index]);
    };
    if (std::ranges::count_if(needed_, is_late_layer) < kFewestOpenLayers ||
        std::ranges::any_of(needed_, [this](int32_t node) { return needs_the_whole(node); })) {
      return std::nullopt;
    }

    Split parts{.head = graph_, .tail = {}};
    parts.head.outputs.clear();
    parts.head.output_values.clear();
    parts.tail = make_tail(parts.head);
    return parts;
  }

 private:
  [[nodiscard]] bool takes_open_sizes(const GraphNode& node) const {
    return std::ranges::any_of(present_inputs(node), [this](int32_t one) { return is_open_[one]; });
  }

  [[nodiscard]] bool is_open_layer(const GraphNode& node) const {
    const auto is_weight = [this](int32_t value) { return bases_[value] == Basis::weights; };
    return takes_open_sizes(node) && std::ranges::any_of(present_inputs(node), is_weight);
  }

  /// Whether a node must keep its place among effects, or has sizes that other nodes settle.
  [[nodiscard]] bool needs_the_whole(int32_t index) const {
    const GraphNode& node = graph_.nodes[index];
    return has_unknown_sizes(node.attributes->slots()) ||
           (is_late_[node.first_output] && has_side_effects(*node.op, node.attributes->slots()));
  }

  /// The nodes that take known sizes, and make an open one that stays so up to a layer.
  [[nodiscard]] std::vector<int32_t> find_openings() const {
    std::vector<bool> reaches_layer(graph_.values.size());
    const auto is_followed = [&](int32_t value) { return is_open_[value] && reaches_layer[value]; };

    std::vector<int32_t> openings;
    for (const int32_t index : needed_ | std::views::reverse) {
      const GraphNode& node = graph_.nodes[index];
      if (!is_open_layer(node) && std::ranges::none_of(output_values(node), is_followed)) {
        continue;
      }

      for (const int32_t input : present_inputs(node)) {
        reaches_layer[input] = true;
      }
      if (!takes_open_sizes(node) && takes_sizes_from_data(node, bases_)) {
        openings.push_back(index);
      }
    }
    return openings;
  }

  /// Marks as late all that is made from the outputs of these nodes.
  void mark_what_follows(const std::vector<int32_t>& openings) {
    std::vector<bool> follows(graph_.values.size());
    for (const int32_t index : needed_) {
      const GraphNode& node = graph_.nodes[index];
      const bool is_late =
          std::ranges::any_of(present_inputs(node), [&](int32_t input) { return follows[input]; });
      for (const int32_t output : output_values(node)) {
        is_late_[output] = is_late;
        follows[output] = is_late || std::ranges::count(openings, index) > 0;
      }
    }
  }

  /// The tail makes its constants and its sizes itself, so that its compiler can follow them.
  [[nodiscard]] bool is_made_in_tail(int32_t value) const {
    return is_late_[value] || bases_[value] != Basis::data;
  }

  /// Which values the tail takes or makes.
  [[nodiscard]] std::vector<bool> values_of_tail() const {
    std::vector<bool> is_used(graph_.values.size());
    for (const int32_t value : graph_.output_values) {
      is_used[value] = true;
    }
    for (const int32_t index : needed_ | std::views::reverse) {
      const GraphNode& node = graph_.nodes[index];
      if (is_made_in_tail(node.first_output) &&
          std::ranges::any_of(output_values(node),
                              [&](int32_t output) { return is_used[output]; })) {
        std::fill_n(is_used.begin() + node.first_output, node.output_count, true);
        for (const int32_t input : present_inputs(node)) {
          is_used[input] = true;
        }
      }
    }
    return is_used;
  }

  /// Gives the head an output for each of the tail's inputs.
  [[nodiscard]] GraphBody make_tail(GraphBody& head) const {
    const std::vector<bool> is_used = values_of_tail();
    Draft draft;
    std::vector<int32_t> renumbered(graph_.values.size(), Graph::kAbsent);
    for (int32_t value = 0; value < std::ssize(graph_.values); ++value) {
      const GraphValue& described = graph_.values[value];
      if (is_used[value] && described.constant) {
        renumbered[value] = draft.add_constant(described.constant, described.name);
      } else if (is_used[value] && !is_made_in_tail(value)) {
        // The names of inner values need not differ.
        head.outputs.push_back({.name = format("{}#{}", described.name, value)});
        head.output_values.push_back(value);
        renumbered[value] = draft.add_input(head.outputs.back());
      }
    }

    for (const int32_t index : needed_) {
      const GraphNode& node = graph_.nodes[index];
      if (is_used[node.first_output] && is_made_in_tail(node.first_output)) {
        copy_node(graph_, node, draft, renumbered);
      }
    }
    for (size_t output = 0; output < graph_.outputs.size(); ++output) {
      draft.add_output(graph_.outputs[output], renumbered[graph_.output_values[output]]);
    }

    GraphBody tail = draft.take();
    tail.is_imported = graph_.is_imported;
    return tail;
  }

  const GraphBody& graph_;
  std::vector<int32_t> needed_;

  // By value.
  std::vector<Basis> bases_;
  std::vector<bool> is_open_;
  std::vector<bool> is_late_;
};

}  // namespace

bool has_sizes_from_data(const GraphBody& graph) {
  const std::vector<Basis> bases = bases_of(graph);
  return std::ranges::any_of(
      graph.nodes, [&](const GraphNode& node) { return takes_sizes_from_data(node, bases); });
}

std::optional<Split> split_at_open_sizes(const GraphBody& graph, std::span<const Tensor> inputs) {
  return Splitter(graph, inputs).split();
}

}  // namespace tenon::detail
