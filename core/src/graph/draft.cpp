#include "graph/draft.hpp"

#include <algorithm>
#include <utility>

#include "base/limits.hpp"
#include "base/strings.hpp"

namespace tenon::detail {

int32_t Draft::add_value(GraphValue value) {
  if (body_.values.size() >= INT32_MAX) {
    reject("the graph exceeds the limit of {} values", INT32_MAX);
  }
  body_.values.push_back(std::move(value));
  return static_cast<int32_t>(body_.values.size() - 1);
}

void Draft::claim_input_name(const std::string& name) {
  if (!input_names_.insert(name).second) {
    reject("the graph has two inputs named {}", quote(name));
  }
}

int32_t Draft::add_input(ValueType type) {
  if (type.name.empty()) {
    type.name = format("input{}", body_.inputs.size());
  }
  claim_input_name(type.name);

  body_.input_values.push_back(add_value({.name = type.name}));
  body_.inputs.push_back(std::move(type));
  return body_.input_values.back();
}

int32_t Draft::add_constant(Tensor constant, std::string name) {
  return add_value({.name = std::move(name), .constant = std::move(constant)});
}

int32_t Draft::add_optional_input(ValueType type, Tensor constant) {
  claim_input_name(type.name);
  body_.optional_values.push_back(add_constant(std::move(constant), type.name));
  body_.optional_inputs.push_back(std::move(type));
  return body_.optional_values.back();
}

const GraphNode& Draft::add_node(const OperatorState& op,
                                 std::shared_ptr<const AttributeSet> attributes,
                                 std::vector<int32_t> inputs, size_t output_count,
                                 std::string_view name, const char* const* output_names) {
  if (body_.nodes.size() >= kMaxNodes) {
    reject("the graph exceeds the limit of {} nodes", kMaxNodes);
  }
  for (const TenonAttribute* attribute : attributes->slots()) {
    if (attribute->kind == TENON_ATTRIBUTE_GRAPH) {
      const int nesting = static_cast<const TenonGraph*>(attribute->data)->nesting + 1;
      if (nesting > kMaxGraphNesting) {
        reject("subgraphs are nested beyond the limit of {}", kMaxGraphNesting);
      }
      body_.nesting = std::max(body_.nesting, nesting);
    }
  }

  const std::string base = op.schema.name.substr(op.schema.name.rfind('.') + 1);
  GraphNode node{
      .name = name.empty() ? base + std::to_string(unnamed_counts_[&op]++) : std::string(name),
      .op = &op,
      .attributes = std::move(attributes),
      .inputs = std::move(inputs),
      .first_output = static_cast<int32_t>(body_.values.size()),
      .output_count = static_cast<int32_t>(output_count)};
  for (size_t output = 0; output < output_count; ++output) {
    std::string own = output_names == nullptr ? "" : text_or_empty(output_names[output]);
    if (own.empty()) {
      own = output == 0 ? node.name : format("{}:{}", node.name, output);
    }
    add_value({.name = std::move(own), .producer = static_cast<int32_t>(body_.nodes.size())});
  }
  return body_.nodes.emplace_back(std::move(node));
}

void Draft::remove_last_node() {
  body_.values.resize(body_.nodes.back().first_output);
  body_.nodes.pop_back();
}

void Draft::add_output(ValueType type, int32_t value) {
  if (type.name.empty()) {
    type.name = format("output{}", body_.outputs.size());
  }
  for (;;) {
    const auto [entry, is_new] = outputs_by_name_.emplace(type.name, value);
    if (is_new) {
      break;
    }
    if (entry->second != value) {
      reject("the name {} is given to two outputs", quote(type.name));
    }
    type.name += format(":{}", body_.outputs.size());
  }

  body_.outputs.push_back(std::move(type));
  body_.output_values.push_back(value);
}

}  // namespace tenon::detail
