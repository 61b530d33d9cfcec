#include "opctl/tolerances.hpp"

#include <algorithm>
#include <utility>

#include "opctl/cuts.hpp"
#include "opctl/model.hpp"

namespace tenon::opctl {
namespace {

constexpr double kEightBitTolerance = 1e-1;

double rounding_cost_of(DType dtype) {
  switch (dtype) {
    case DType::bfloat16:
      return kEightBitTolerance;
    case DType::float16:
      return 1e-2;
    case DType::float32:
      return 2e-4;
    default:
      return 1e-9;
  }
}

bool quantizes(const Graph::Node& node) {
  const auto rounds_input = [](const Attribute& attribute) {
    return attribute.name() == "round_x" && to_string(attribute) == "true";
  };
  return node.op.name().starts_with("quantize") ||
         std::ranges::any_of(node.attributes, rounds_input);
}

}  // namespace

UsualTolerances::UsualTolerances(Graph graph, const std::vector<ValueType>& inputs)
    : graph_(std::move(graph)), tolerances_(graph_.value_count()) {
  const std::vector<ValueType> types = graph_.infer(inputs).values;
  size_t next_type = 0;
  for (size_t index = 0; index < graph_.node_count(); ++index) {
    const Graph::Node node = graph_.node(index);
    const auto has_quantizer = [](const auto& one) { return any_node(one.second, quantizes); };
    const bool is_coarse =
        quantizes(node) || std::ranges::any_of(subgraphs_of(node), has_quantizer);

    double inherited = is_coarse ? kEightBitTolerance : 0;
    for (const int32_t input : node.inputs) {
      inherited = std::max(inherited, input == Graph::kAbsent ? 0 : tolerances_[input]);
    }
    for (const int32_t output : node.outputs) {
      tolerances_[output] = std::max(inherited, rounding_cost_of(types.at(next_type++).dtype));
    }
  }
}

double UsualTolerances::of(const std::string& name, DType dtype) const {
  const int32_t value = value_named(graph_, name);
  return std::max(rounding_cost_of(dtype), value == Graph::kAbsent ? 0 : tolerances_[value]);
}

}  // namespace tenon::opctl
