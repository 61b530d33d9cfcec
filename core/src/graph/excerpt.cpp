#include "graph/excerpt.hpp"

#include <algorithm>
#include <utility>

namespace tenon::detail {

void Excerpt::add_input(int32_t value, const ValueType& type) {
  renumbered_[value] = draft_.add_input(type);
}

void Excerpt::add_optional_input(int32_t value, const ValueType& type) {
  renumbered_[value] = draft_.add_optional_input(type, source_.values[value].constant);
}

int32_t Excerpt::own(int32_t value) {
  if (value != Graph::kAbsent && renumbered_[value] == Graph::kAbsent) {
    const GraphValue& constant = source_.values[value];
    renumbered_[value] = draft_.add_constant(constant.constant, constant.name);
  }
  return value == Graph::kAbsent ? value : renumbered_[value];
}

void Excerpt::add_nodes(std::span<const int32_t> nodes) {
  for (const int32_t index : nodes) {
    const GraphNode& node = source_.nodes[index];
    std::vector<int32_t> inputs = node.inputs;
    std::ranges::transform(inputs, inputs.begin(), [this](int32_t input) { return own(input); });

    std::vector<const char*> output_names(node.output_count);
    for (int output = 0; output < node.output_count; ++output) {
      output_names[output] = source_.values[node.first_output + output].name.c_str();
      renumbered_[node.first_output + output] =
          static_cast<int32_t>(draft_.body().values.size()) + output;
    }
    draft_.add_node(*node.op, node.attributes, std::move(inputs), node.output_count, node.name,
                    output_names.data());
  }
}

void Excerpt::add_output(const ValueType& type, int32_t value) {
  draft_.add_output(type, own(value));
}

std::shared_ptr<const TenonGraph> Excerpt::finish() {
  GraphBody body = draft_.take();
  body.is_imported = source_.is_imported;
  body.usual_sizes = source_.usual_sizes;
  body.warnings = source_.warnings;
  return std::make_shared<TenonGraph>(source_.runtime(), std::move(body));
}

}  // namespace tenon::detail
