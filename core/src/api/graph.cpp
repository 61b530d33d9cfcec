#include <numeric>
#include <ranges>
#include <tenon/core/graph.hpp>
#include <utility>

#include "base/access.hpp"
#include "base/strings.hpp"
#include "call/kept_attributes.hpp"
#include "device/runtime_state.hpp"
#include "dispatch/expand.hpp"
#include "infer/ports.hpp"
#include "tensor/lineage.hpp"
#include "tensor/weight.hpp"

namespace tenon {
namespace {

const detail::GraphValue& value_at(const TenonGraph& graph, int32_t value) {
  if (value < 0 || std::cmp_greater_equal(value, graph.values.size())) {
    detail::reject("there is no value {} among {}", value, graph.values.size());
  }
  return graph.values[value];
}

}  // namespace

Graph::Graph(const Device& host, std::shared_ptr<const TenonGraph> state)
    : host_(host), state_(std::move(state)) {}

const std::vector<ValueType>& Graph::inputs() const { return state_->inputs; }
const std::vector<ValueType>& Graph::outputs() const { return state_->outputs; }
const std::vector<ValueType>& Graph::optional_inputs() const { return state_->optional_inputs; }

std::span<const int32_t> Graph::input_values() const { return state_->input_values; }
std::span<const int32_t> Graph::output_values() const { return state_->output_values; }

size_t Graph::node_count() const { return state_->nodes.size(); }
size_t Graph::value_count() const { return state_->values.size(); }

const std::vector<std::string>& Graph::warnings() const { return state_->warnings; }

Runtime Graph::runtime() const { return host_.runtime(); }

Graph::Node Graph::node(size_t index) const {
  if (index >= node_count()) {
    detail::reject("there is no node {} among {}", index, node_count());
  }

  const detail::GraphNode& node = state_->nodes[index];
  std::vector<int32_t> outputs(node.output_count);
  std::iota(outputs.begin(), outputs.end(), node.first_output);
  return {.name = node.name,
          .op = detail::Access::handle(host_, *node.op),
          .attributes = node.attributes->values(),
          .inputs = node.inputs,
          .outputs = std::move(outputs)};
}

const std::string& Graph::value_name(int32_t value) const { return value_at(*state_, value).name; }

Tensor Graph::constant(int32_t value) const {
  const Tensor& constant = value_at(*state_, value).constant;
  Tensor elements = detail::with_elements(constant);
  if (constant) {
    detail::inherit_lineage(elements, constant);
  }
  return elements;
}

Graph Graph::requiring(const std::vector<std::string>& names) const {
  const std::vector<size_t> chosen = state_->optional_inputs_among(names);
  if (chosen.empty()) {
    return *this;
  }

  detail::GraphBody body = *state_;
  for (const size_t input : chosen) {
    body.inputs.push_back(body.optional_inputs[input]);
    body.input_values.push_back(body.optional_values[input]);
    body.values[body.optional_values[input]].constant = {};
  }
  for (const size_t input : std::views::reverse(chosen)) {
    body.optional_inputs.erase(body.optional_inputs.begin() + static_cast<ptrdiff_t>(input));
    body.optional_values.erase(body.optional_values.begin() + static_cast<ptrdiff_t>(input));
  }
  return std::make_shared<TenonGraph>(state_->runtime(), std::move(body))->handle();
}

Graph Graph::narrow(const std::vector<ValueType>& given) const {
  const Graph whole = requiring(detail::names_of(given));
  detail::GraphBody body = *whole.state_;
  body.inputs = detail::complete_input_types(body, given);
  std::vector<std::string> warnings;
  detail::check_input_types(*whole.state_, body.inputs, warnings);
  return std::make_shared<TenonGraph>(state_->runtime(), std::move(body))->handle();
}

Graph Graph::decompose(const std::function<bool(const Schema&)>& chosen) const {
  detail::GraphBody body = *state_;
  for (detail::GraphNode& node : body.nodes) {
    Attributes attributes = node.attributes->values();
    for (Attribute& attribute : attributes) {
      if (const auto* subgraph = std::get_if<std::shared_ptr<const Graph>>(&attribute.value())) {
        attribute = Attribute(attribute.name(), (*subgraph)->decompose(chosen));
        node.attributes = detail::keep_attributes(attributes);
      }
    }
  }
  return detail::expand(*std::make_shared<TenonGraph>(state_->runtime(), std::move(body)),
                        [&chosen](const detail::OperatorState& op) { return !chosen(op.schema); });
}

Inference Graph::infer(const std::vector<ValueType>& given) const {
  const Graph whole = requiring(detail::names_of(given));
  const TenonGraph& graph = *whole.state_;
  const std::vector<ValueType> types = detail::usual_input_types(graph, given);
  std::vector<std::string> warnings;
  detail::check_input_types(graph, types, warnings);

  detail::Inferrer inferrer(graph);
  inferrer.run(types);
  detail::check_output_types(graph, inferrer, warnings);
  for (const std::string& warning : warnings) {
    graph.runtime().log(LogLevel::warning, warning);
  }

  Inference inference;
  inference.warnings = std::move(warnings);
  std::vector<ValueType> by_value(graph.values.size());
  for (int32_t value = 0; value < std::ssize(graph.values); ++value) {
    const detail::Fact fact = inferrer.fact(value);
    const ValueType& type = by_value[value] = {.name = graph.values[value].name,
                                               .dtype = static_cast<DType>(fact.dtype),
                                               .shape = inferrer.shape_of(value)};
    if (graph.values[value].producer >= 0) {
      inference.values.push_back(type);
    }

    const auto is_inner = [&inferrer](TenonDim dim) {
      return inferrer.dims().origin(dim) == detail::DimStore::Origin::inner;
    };
    if (type.dtype == DType::unknown || !type.shape.has_rank() ||
        std::ranges::any_of(fact.dims, is_inner)) {
      inference.undetermined.push_back(type.name);
    }
    for (const TenonDim dim : fact.dims | std::views::filter(is_inner)) {
      if (const int64_t most = inferrer.dims().bounds(dim).highest; most < INT64_MAX) {
        inference.upper_bounds[inferrer.dims().text(dim)] = most;
      }
    }
  }

  for (const int32_t value : graph.input_values) {
    inference.inputs.push_back(by_value[value]);
  }
  for (size_t output = 0; output < graph.outputs.size(); ++output) {
    inference.outputs.push_back(by_value[graph.output_values[output]]);
    inference.outputs.back().name = graph.outputs[output].name;
  }
  return inference;
}

}  // namespace tenon
