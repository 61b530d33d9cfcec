#include "opctl/graph_listing.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "generate/schema_text.hpp"
#include "opctl/model.hpp"
#include "opctl/terminal.hpp"

namespace tenon::opctl {
namespace {

std::string declaration_text(const ValueType& type) {
  return fmt::format("{}: {}", type.name, type_label(type.dtype, type.shape));
}

/// The elements of a tensor that has few, and otherwise nothing.
std::string short_elements(const Tensor& tensor) {
  constexpr int64_t kMostShown = 8;
  return tensor.rank() <= 1 && tensor.count() <= kMostShown ? to_string(tensor) : "";
}

/// A forest's attributes list thousands of numbers.
std::string brief_value(const Attribute& attribute) {
  constexpr size_t kLongest = 60;

  if (const auto* tensor = std::get_if<Tensor>(&attribute.value())) {
    const std::string elements = short_elements(*tensor);
    return elements.empty() ? type_label(tensor->dtype(), tensor->shape()) : elements;
  }
  const std::string text = to_string(attribute);
  const size_t cut = text.starts_with('[') ? text.find(", ", kLongest) : std::string::npos;
  return cut == std::string::npos ? text : text.substr(0, cut) + ", ...]";
}

/// Those that are not graphs, and do not merely repeat the operator's defaults.
Attributes telling_attributes(const Graph::Node& node) {
  const std::vector<AttributeSchema>& schemas = node.op.schema().attributes;
  Attributes telling = node.attributes;
  std::erase_if(telling, [&schemas](const Attribute& attribute) {
    const auto schema = std::ranges::find(schemas, attribute.name(), &AttributeSchema::name);
    return attribute.kind() == AttributeKind::graph || attribute.kind() == AttributeKind::absent ||
           (schema != schemas.end() && schema->default_value &&
            to_string(*schema->default_value) == to_string(attribute));
  });
  return telling;
}

}  // namespace

GraphListing::GraphListing(const Graph& graph, const Inference& inference) : graph_(graph) {
  for (int32_t value = 0; std::cmp_less(value, graph.value_count()); ++value) {
    ValueType& type = types_.emplace_back();
    type.name = graph.value_name(value);
    if (const Tensor constant = graph.constant(value)) {
      type.dtype = constant.dtype();
      type.shape = constant.shape();
    }
  }
  for (size_t input = 0; input < graph.inputs().size(); ++input) {
    types_[graph.input_values()[input]] = inference.inputs[input];
  }

  auto inferred = inference.values.begin();
  for (size_t index = 0; index < graph.node_count(); ++index) {
    for (const int32_t output : graph.node(index).outputs) {
      if (inferred != inference.values.end()) {
        types_[output] = *inferred++;
      }
    }
  }

  std::set<std::string> names;
  for (size_t value = 0; value < types_.size(); ++value) {
    std::string& name = types_[value].name;
    if (name.empty() || !names.insert(name).second) {
      name += fmt::format("%{}", value);
    }
  }
}

GraphListing GraphListing::listing_within(const Graph::Node& node, const Graph& subgraph) const {
  // What a subgraph captures keeps its name.
  std::vector<ValueType> given;
  for (const ValueType& input : subgraph.inputs()) {
    const auto outer = std::ranges::find_if(node.inputs, [&](int32_t value) {
      return value != Graph::kAbsent && types_[value].name == input.name;
    });
    if (outer != node.inputs.end()) {
      given.push_back(types_[*outer]);
    }
  }

  try {
    return {subgraph, subgraph.infer(given)};
  } catch (const Error&) {
    // A branch need not suit the shapes for which it is not taken.
    return {subgraph,
            {.inputs = subgraph.inputs(), .outputs = {}, .values = {}, .undetermined = {}}};
  }
}

std::string GraphListing::argument_text(int32_t value) const {
  if (value == Graph::kAbsent) {
    return "none";
  }
  const Tensor constant = graph_.constant(value);
  if (!constant) {
    return types_[value].name;
  }
  const std::string elements = short_elements(constant);
  return elements.empty() ? declaration_text(types_[value]) : elements;
}

std::string GraphListing::call_text(const Graph::Node& node) const {
  std::vector<int32_t> inputs = node.inputs;
  while (!inputs.empty() && inputs.back() == Graph::kAbsent) {
    inputs.pop_back();
  }

  std::vector<std::string> arguments;
  arguments.reserve(inputs.size());
  for (const int32_t input : inputs) {
    arguments.push_back(argument_text(input));
  }
  for (const Attribute& attribute : telling_attributes(node)) {
    arguments.push_back(fmt::format("{}={}", attribute.name(), brief_value(attribute)));
  }
  return fmt::format("{}({})", node.op.name(), joined(arguments));
}

void GraphListing::print(const std::string& indent) const {
  const auto print_line = [&indent](const std::string& line) {
    fmt::print("{}{}\n", indent, printable(line));
  };

  for (const int32_t input : graph_.input_values()) {
    print_line("input " + declaration_text(types_[input]));
  }
  for (size_t index = 0; index < graph_.node_count(); ++index) {
    const Graph::Node node = graph_.node(index);
    std::vector<std::string> results;
    results.reserve(node.outputs.size());
    for (const int32_t output : node.outputs) {
      results.push_back(declaration_text(types_[output]));
    }
    const bool is_named_so = !results.empty() && results.front().starts_with(node.name);
    print_line(fmt::format("  {} = {}{}", joined(results), call_text(node),
                           is_named_so ? "" : "  # " + node.name));

    for (const auto& [name, subgraph] : subgraphs_of(node)) {
      print_line(fmt::format("    {}:", name));
      listing_within(node, subgraph).print(indent + "      ");
    }
  }
  for (size_t output = 0; output < graph_.outputs().size(); ++output) {
    const ValueType& value = types_[graph_.output_values()[output]];
    const std::string& name = graph_.outputs()[output].name;
    print_line(fmt::format("output {}{}", declaration_text({name, value.dtype, value.shape}),
                           name == value.name ? "" : " = " + value.name));
  }
}

Json GraphListing::node_as_json(const Graph::Node& node) const {
  const auto types = [this](const std::vector<int32_t>& values) {
    std::vector<Json> list;
    list.reserve(values.size());
    for (const int32_t value : values) {
      list.push_back(value == Graph::kAbsent ? Json() : Json(types_[value]));
    }
    return list;
  };

  Json attributes = Json::object({});
  for (const Attribute& attribute : telling_attributes(node)) {
    attributes.set(attribute.name(), to_string(attribute));
  }
  Json graphs = Json::object({});
  for (const auto& [name, subgraph] : subgraphs_of(node)) {
    graphs.set(name, listing_within(node, subgraph).json());
  }
  return Json::object({{"name", node.name},
                       {"op", node.op.name()},
                       {"inputs", types(node.inputs)},
                       {"outputs", types(node.outputs)},
                       {"attributes", attributes},
                       {"graphs", graphs}});
}

Json GraphListing::json() const {
  std::vector<Json> inputs;
  for (const int32_t input : graph_.input_values()) {
    inputs.emplace_back(types_[input]);
  }

  std::vector<Json> nodes;
  nodes.reserve(graph_.node_count());
  for (size_t index = 0; index < graph_.node_count(); ++index) {
    nodes.push_back(node_as_json(graph_.node(index)));
  }

  std::vector<Json> outputs;
  for (size_t output = 0; output < graph_.outputs().size(); ++output) {
    const ValueType& value = types_[graph_.output_values()[output]];
    outputs.emplace_back(ValueType{graph_.outputs()[output].name, value.dtype, value.shape})
        .set("value", value.name);
  }
  return Json::object({{"inputs", inputs}, {"nodes", nodes}, {"outputs", outputs}});
}

std::vector<int> GraphListing::draw(Dot& dot) const {
  constexpr int kUndrawn = -1;
  std::vector<int> sources(types_.size(), kUndrawn);
  const auto connect = [&](int32_t value, int to) {
    if (value != Graph::kAbsent && sources[value] != kUndrawn) {
      dot.connect(sources[value], to);
    }
  };
  const auto label = [this](int32_t value) {
    return type_label(types_[value].dtype, types_[value].shape);
  };

  for (const int32_t input : graph_.input_values()) {
    sources[input] = dot.add_oval({types_[input].name, label(input)});
  }
  for (size_t index = 0; index < graph_.node_count(); ++index) {
    const Graph::Node node = graph_.node(index);
    std::vector<std::string> lines = {node.op.name(), node.name};
    for (const int32_t output : node.outputs) {
      lines.push_back(declaration_text(types_[output]));
    }

    const int box = dot.add_box(lines);
    std::ranges::for_each(node.inputs, [&](int32_t input) { connect(input, box); });
    std::ranges::for_each(node.outputs, [&](int32_t output) { sources[output] = box; });
    for (const auto& [name, subgraph] : subgraphs_of(node)) {
      dot.begin_frame(name);
      const std::vector<int> results = listing_within(node, subgraph).draw(dot);
      dot.end_frame();
      std::ranges::for_each(results, [&](int result) { dot.connect(result, box); });
    }
  }

  std::vector<int> outputs;
  for (size_t output = 0; output < graph_.outputs().size(); ++output) {
    const int32_t value = graph_.output_values()[output];
    connect(value,
            outputs.emplace_back(dot.add_oval({graph_.outputs()[output].name, label(value)})));
  }
  return outputs;
}

}  // namespace tenon::opctl
