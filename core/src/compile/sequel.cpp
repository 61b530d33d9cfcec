#include "compile/sequel.hpp"

#include <algorithm>
#include <ranges>

#include "base/extents.hpp"
#include "graph/excerpt.hpp"
#include "tensor/tensor_state.hpp"

namespace tenon::detail {
namespace {

/// How many elements make a constant a weight, which a plan packs.
constexpr int64_t kSmallestWeight = 8192;

bool is_effectful(const GraphNode& node) {
  return has_side_effects(*node.op, node.attributes->slots());
}

auto values_of(const GraphNode& node) {
  return std::views::iota(node.first_output, node.first_output + node.output_count);
}

/// Whether any input is marked.
bool reads_any(const GraphNode& node, const std::vector<bool>& marks) {
  return std::ranges::any_of(
      node.inputs, [&](int32_t value) { return value != Graph::kAbsent && marks[value]; });
}

/// The values that depend on no input's elements. A sequel makes those that it needs again, and so
/// knows them when it is compiled.
struct Foreseeable {
  explicit Foreseeable(const GraphBody& graph)
      : values(graph.values.size()), weights(graph.values.size()) {
    for (size_t value = 0; value < graph.values.size(); ++value) {
      const Tensor& constant = graph.values[value].constant;
      values[value] = static_cast<bool>(constant);
      weights[value] = constant && checked_product(sizes_of(state_of(constant))) >= kSmallestWeight;
    }
    for (const GraphNode& node : graph.nodes) {
      const bool is_foreseen = !is_effectful(node) && knows_inputs(node, [](const Slot& slot) {
        return !slot.shape_only;
      });
      for (const int32_t output : values_of(node)) {
        values[output] = is_foreseen;
        weights[output] = is_foreseen && reads_any(node, weights);
      }
    }
  }

  /// Whether each input of a node whose slot `counts` is foreseeable.
  template <typename Counts>
  [[nodiscard]] bool knows_inputs(const GraphNode& node, const Counts& counts) const {
    for (size_t input = 0; input < node.inputs.size(); ++input) {
      const int32_t value = node.inputs[input];
      if (value != Graph::kAbsent && counts(node.op->input_slot(input)) && !values[value]) {
        return false;
      }
    }
    return true;
  }

  std::vector<bool> values;

  /// Those that are large constants, or made from one.
  std::vector<bool> weights;
};

/// Whether a node leaves a size open that it would even if its inputs' shapes were known. A branch
/// or a loop that is given an open size is taken to pass that one on.
bool opens_size(const GraphNode& node, const Foreseeable& foreseeable,
                const std::vector<bool>& is_open) {
  if (std::ranges::none_of(values_of(node), [&](int32_t value) { return is_open[value]; })) {
    return false;
  }

  const auto is_graph = [](const TenonAttribute* slot) {
    return slot->kind == TENON_ATTRIBUTE_GRAPH;
  };
  if (std::ranges::any_of(node.attributes->slots(), is_graph)) {
    return !reads_any(node, is_open);
  }
  return node.op->schema.data_dependent ||
         !foreseeable.knows_inputs(node, [](const Slot& slot) { return slot.contents; });
}

/// The nodes that apply a weight to a value of an open shape, from last to first. They come in
/// runs, each after a node that opens a size, and a sequel has its own for the runs after its
/// first. Where there are many, as in a mixture of experts, few calls would share a plan: only the
/// last then waits.
std::vector<int32_t> waiting_layers(const GraphBody& graph, const std::vector<int32_t>& needed,
                                    const std::vector<bool>& is_open) {
  constexpr size_t kMostRuns = 3;

  const Foreseeable foreseeable(graph);
  std::vector<int32_t> layers;
  std::vector<size_t> run_ends = {0};
  for (const int32_t index : std::views::reverse(needed)) {
    const GraphNode& node = graph.nodes[index];
    if (foreseeable.values[node.first_output]) {
      continue;
    }
    if (layers.size() > run_ends.back() && opens_size(node, foreseeable, is_open)) {
      run_ends.push_back(layers.size());
    }
    if (reads_any(node, foreseeable.weights) && reads_any(node, is_open)) {
      layers.push_back(index);
    }
  }

  if (run_ends.size() > kMostRuns + 1) {
    layers.resize(run_ends[1]);
  }
  return layers;
}

}  // namespace

std::vector<int32_t> late_nodes(const GraphBody& graph, Inferrer& inferred) {
  std::vector<bool> is_open(graph.values.size());
  for (int32_t value = 0; value < std::ssize(graph.values); ++value) {
    is_open[value] =
        graph.values[value].producer >= 0 && !is_concrete(inferred.fact(value).header());
  }
  if (std::ranges::count(is_open, true) == 0) {
    return {};
  }

  // Side effects keep their order, so all that follow a late one are late.
  const std::vector<int32_t> needed = graph.nodes_to_run();
  const std::vector<int32_t> layers = waiting_layers(graph, needed, is_open);
  std::vector<int32_t> late;
  std::vector<bool> is_late(graph.values.size());
  bool has_late_effects = false;
  for (const int32_t index : needed) {
    const GraphNode& node = graph.nodes[index];
    if (std::ranges::binary_search(layers, index, std::greater()) || reads_any(node, is_late) ||
        (has_late_effects && is_effectful(node))) {
      late.push_back(index);
      has_late_effects = has_late_effects || is_effectful(node);
      std::fill_n(is_late.begin() + node.first_output, node.output_count, true);
    }
  }
  return late;
}

Sequel make_sequel(const TenonGraph& graph, const std::vector<int32_t>& late) {
  const Foreseeable foreseeable(graph);
  std::vector<bool> is_read(graph.values.size());
  std::vector<bool> is_made(graph.values.size());
  for (const int32_t value : graph.output_values) {
    is_read[value] = true;
  }

  std::vector<int32_t> nodes;
  std::vector<bool> is_needed_earlier(graph.values.size());
  for (auto index = static_cast<int32_t>(graph.nodes.size()) - 1; index >= 0; --index) {
    const GraphNode& node = graph.nodes[index];
    const bool is_repeated =
        foreseeable.values[node.first_output] &&
        std::ranges::any_of(values_of(node), [&](int32_t value) { return is_read[value]; });
    if (!is_repeated && !std::ranges::binary_search(late, index)) {
      is_needed_earlier[node.first_output] = is_effectful(node);
      continue;
    }

    nodes.push_back(index);
    std::fill_n(is_made.begin() + node.first_output, node.output_count, true);
    for (const int32_t input : node.inputs) {
      if (input != Graph::kAbsent) {
        is_read[input] = true;
      }
    }
  }
  std::ranges::reverse(nodes);

  Sequel sequel;
  Excerpt excerpt(graph);
  for (int32_t value = 0; value < std::ssize(graph.values); ++value) {
    if (is_read[value] && !is_made[value] && !graph.values[value].constant) {
      excerpt.add_input(value, {.name = format("{} (value {})", graph.values[value].name, value)});
      sequel.handed.push_back(value);
      is_needed_earlier[value] = true;
    }
  }
  excerpt.add_nodes(nodes);
  for (size_t output = 0; output < graph.outputs.size(); ++output) {
    excerpt.add_output(graph.outputs[output], graph.output_values[output]);
  }

  sequel.graph = excerpt.finish();
  sequel.earlier_nodes = graph.nodes_for(is_needed_earlier, false);
  return sequel;
}

}  // namespace tenon::detail
