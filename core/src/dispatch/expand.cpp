#include "dispatch/expand.hpp"

#include <algorithm>

#include "device/runtime_state.hpp"
#include "dispatch/invoke.hpp"
#include "dispatch/tensor_builder.hpp"
#include "dispatch/trace.hpp"
#include "tensor/weight.hpp"

namespace tenon::detail {
namespace {

/// Traces a graph again, with one level of its decompositions opened.
class Expansion {
 public:
  Expansion(const TenonGraph& graph, const std::function<bool(const OperatorState&)>& is_kept)
      : graph_(graph),
        is_kept_(is_kept),
        trace_(std::make_shared<Trace>(Access::handle(graph.runtime()))),
        tensors_(graph.values.size()) {}

  Graph run() {
    Inferrer inferrer(graph_);
    inferrer.run(graph_.inputs);

    for (size_t input = 0; input < graph_.inputs.size(); ++input) {
      ValueType type = graph_.inputs[input];
      type.shape = inferrer.shape_of(graph_.input_values[input]);
      tensors_[graph_.input_values[input]] = trace_->add_input(std::move(type));
    }
    for (const int32_t node : graph_.nodes_to_run()) {
      if (!add_as_constant(graph_.nodes[node], inferrer)) {
        add(graph_.nodes[node], inferrer.settled_attributes(node)->slots());
      }
    }
    for (size_t output = 0; output < graph_.outputs.size(); ++output) {
      trace_->add_output(graph_.outputs[output].name, tensor_for(graph_.output_values[output]));
    }
    return trace_->finish();
  }

  [[nodiscard]] bool has_decomposed() const { return has_decomposed_; }

 private:
  const Tensor& tensor_for(int32_t value) {
    if (!tensors_[value]) {
      tensors_[value] = trace_->add_constant(with_elements(graph_.values[value].constant),
                                             graph_.values[value].name);
    }
    return tensors_[value];
  }

  /// Replaces an operator that is not kept, if inference has found the integers that it gives.
  bool add_as_constant(const GraphNode& node, Inferrer& inferrer) {
    if (node.output_count != 1 || has_side_effects(*node.op, node.attributes->slots()) ||
        is_kept_(*node.op)) {
      return false;
    }
    const Fact fact = inferrer.fact(node.first_output);
    if (fact.dtype != TENON_INT64 || !fact.contents ||
        !std::ranges::all_of(*fact.contents, is_known)) {
      return false;
    }

    const Tensor integers =
        make_integers(graph_.runtime().host(), DType::int64, span_of(fact.dims), *fact.contents);
    tensors_[node.first_output] = trace_->add_constant(integers, node.name);
    return true;
  }

  void add(const GraphNode& node, AttributeSlots attributes) {
    SmallVector<const TenonTensor*> inputs;
    for (const int32_t input : node.inputs) {
      inputs.push_back(input == Graph::kAbsent ? nullptr : &state_of(tensor_for(input)));
    }

    const Setting setting;
    const Call call{
        .op = *node.op, .attributes = attributes, .inputs = span_of(inputs), .setting = setting};
    const std::span<Tensor> outputs =
        std::span(tensors_).subspan(node.first_output, node.output_count);
    if (node.op->schema.has_decomposition && !has_unknown_sizes(attributes) &&
        !is_kept_(*node.op) && decompose_for_host(call, outputs)) {
      has_decomposed_ = true;
      return;
    }

    const std::vector<Tensor> converted = convert_for_host(call, outputs.size(), span_of(inputs));
    trace_->add(call, outputs, node.name);
  }

  const TenonGraph& graph_;
  const std::function<bool(const OperatorState&)>& is_kept_;
  std::shared_ptr<Trace> trace_;
  std::vector<Tensor> tensors_;
  bool has_decomposed_ = false;
};

}  // namespace

Graph expand(const TenonGraph& graph, const std::function<bool(const OperatorState&)>& is_kept) {
  Graph expanded = graph.handle();
  for (int depth = 0; depth < kMaxDecompositionDepth; ++depth) {
    const Graph source = expanded;
    Expansion expansion(Access::state(source), is_kept);
    expanded = expansion.run();
    if (!expansion.has_decomposed()) {
      return expanded;
    }
  }
  blame_plugin("a decomposition leads back to itself");
}

}  // namespace tenon::detail
