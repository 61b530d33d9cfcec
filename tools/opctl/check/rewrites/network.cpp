#include "opctl/check/rewrites/network.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "generate/schema_text.hpp"
#include "opctl/check/arrays.hpp"
#include "opctl/check/attributes.hpp"
#include "opctl/check/parser.hpp"
#include "opctl/check/syntax.hpp"

namespace tenon::opctl::check {
namespace {

Operand operand_of(const Tensor& tensor) {
  const Array array = Array::of(tensor);
  Operand operand{array.dtype, {array.shape.begin(), array.shape.end()}};
  for (int64_t index = 0; index < array.count(); ++index) {
    operand.elements.push_back(array.at(index));
  }
  return operand;
}

/// The attributes that a node sets, in the grammar of cases. Nothing if one is a graph.
std::optional<std::string> settings_text(const Graph::Node& node) {
  std::vector<std::string> parts;
  for (const Attribute& attribute : node.attributes) {
    std::string value = to_string(attribute);
    if (const auto* text = std::get_if<std::string>(&attribute.value())) {
      value = "'" + *text + "'";
    } else if (const auto* tensor = std::get_if<Tensor>(&attribute.value())) {
      value = text_of(operand_of(*tensor));
    } else if (attribute.kind() == AttributeKind::graph) {
      return std::nullopt;
    }

    const std::optional<Attribute>& usual =
        std::ranges::find(node.op.schema().attributes, attribute.name(), &AttributeSchema::name)
            ->default_value;
    if (attribute.kind() != AttributeKind::absent &&
        (!usual || to_string(*usual) != to_string(attribute))) {
      parts.push_back(attribute.name() + "=" + value);
    }
  }
  return joined(parts);
}

/// Reads a network statement by statement.
class NetworkReader {
 public:
  explicit NetworkReader(const Runtime& runtime) : runtime_(runtime) {}

  void read(std::string_view statement) {
    const std::optional<Phrase> assignment = as_assignment(statement);
    if (!assignment) {
      network.outputs.push_back(wire_named(statement));
      return;
    }

    nodes_[assignment->word] = read_value(assignment->rest).node;
  }

  Network network;

 private:
  Wire read_value(std::string_view text) {
    const std::optional<Phrase> call = as_call(text);
    if (!call) {
      throw_unreadable(text, "a value is an input(...), a constant(...) or a call");
    }
    if (call->word == "input" || call->word == "constant") {
      return network.add_leaf(parse_operand(call->rest), call->word == "constant");
    }

    Network::Node node = read_call(*call);
    network.nodes.push_back(std::move(node));
    return {static_cast<int>(network.nodes.size()) - 1};
  }

  /// A name, a value that has none, or the numbers of a constant.
  Wire read_argument(std::string_view text) {
    if (text == "none" || text.find_first_of("-[0123456789") == 0) {
      return network.add_leaf(text == "none" ? Operand() : parse_operand(text), true);
    }
    return as_call(text) ? read_value(text) : wire_named(text);
  }

  [[nodiscard]] Wire wire_named(std::string_view text) const {
    const size_t dot = std::min(text.find('.'), text.size());
    const auto node = nodes_.find(text.substr(0, dot));
    if (node == nodes_.end()) {
      throw_unreadable(text, "no value of that name comes before it");
    }
    const Number output =
        dot < text.size() ? parse_operand(text.substr(dot + 1)).elements.at(0) : 0;
    return {node->second, static_cast<int>(output)};
  }

  Network::Node read_call(const Phrase& call) {
    Network::Node node{.op = std::string(call.word)};
    std::vector<std::string> named;
    for (const std::string_view argument : split_at_commas(call.rest)) {
      if (as_assignment(argument) || argument.starts_with("->")) {
        named.emplace_back(argument);
      } else {
        node.inputs.push_back(read_argument(argument));
      }
    }

    const Case rest = parse_case(runtime_.op(node.op).schema(), joined(named));
    node.settings = rest.settings;
    node.output_count = rest.output_count;
    return node;
  }

  const Runtime& runtime_;
  std::map<std::string_view, int> nodes_;
};

void add_in_order(const Network& network, Wire wire, std::vector<int>& order) {
  if (wire && std::ranges::count(order, wire.node) == 0) {
    for (const Wire input : network.nodes[wire.node].inputs) {
      add_in_order(network, input, order);
    }
    order.push_back(wire.node);
  }
}

std::vector<Tensor> add_node(const Runtime& runtime, GraphBuilder& builder,
                             const Network::Node& node, const std::string& name,
                             const std::vector<Tensor>& inputs) {
  if (node.is_leaf()) {
    return {node.is_constant ? builder.constant(Array::of(node.operand).tensor(runtime))
                             : builder.input(name, node.operand.dtype, Shape(node.operand.shape))};
  }

  const Operator op = runtime.op(node.op);
  const Case settings{.inputs = {}, .settings = node.settings, .output_count = std::nullopt};
  return builder.add(op, inputs, attributes_of(runtime, op.schema(), settings),
                     {.output_count = node.output_count});
}

}  // namespace

Network Network::of(const Schema& schema, const Case& call) {
  Network network;
  Node node = network.call_on_leaves(schema, call);
  network.outputs = {{static_cast<int>(network.nodes.size())}};
  network.nodes.push_back(std::move(node));
  return network;
}

std::optional<Network> Network::of(const Graph& graph, const std::vector<Operand>& inputs) {
  Network network;
  std::map<int32_t, Wire> wires = {{Graph::kAbsent, {}}};
  for (size_t input = 0; input < inputs.size(); ++input) {
    wires[graph.input_values()[input]] = network.add_leaf(inputs[input], false);
  }
  const auto wire_of = [&](int32_t value) {
    return wires.contains(value)
               ? wires[value]
               : wires[value] = network.add_leaf(operand_of(graph.constant(value)), true);
  };

  for (size_t index = 0; index < graph.node_count(); ++index) {
    const Graph::Node call = graph.node(index);
    const std::optional<std::string> settings = settings_text(call);
    if (!settings) {
      return std::nullopt;
    }

    const int count = static_cast<int>(call.outputs.size());
    Node node{.op = call.op.name(),
              .settings = parse_case(call.op.schema(), *settings).settings,
              .output_count = count > 1 ? std::optional(count) : std::nullopt};
    std::ranges::transform(call.inputs, std::back_inserter(node.inputs), wire_of);
    for (int output = 0; output < count; ++output) {
      wires[call.outputs[output]] = {static_cast<int>(network.nodes.size()), output};
    }
    network.nodes.push_back(std::move(node));
  }
  std::ranges::transform(graph.output_values(), std::back_inserter(network.outputs), wire_of);
  return network;
}

Network Network::parse(const Runtime& runtime, std::string_view text) {
  NetworkReader reader(runtime);
  for (const std::string_view statement : split_at_commas(text)) {
    reader.read(statement);
  }
  return reader.network;
}

Wire Network::add_leaf(Operand operand, bool is_constant) {
  if (!operand) {
    return {};
  }
  nodes.push_back({.operand = std::move(operand), .is_constant = is_constant});
  return {static_cast<int>(nodes.size()) - 1};
}

Network::Node Network::call_on_leaves(const Schema& schema, const Case& call) {
  Node node{.op = schema.name, .settings = call.settings, .output_count = call.output_count};
  for (size_t index = 0; index < call.inputs.size(); ++index) {
    node.inputs.push_back(add_leaf(call.inputs[index], slot_of(schema, index).contents));
  }
  return node;
}

std::vector<int> Network::order() const {
  std::vector<int> numbers;
  for (const Wire output : outputs) {
    add_in_order(*this, output, numbers);
  }
  return numbers;
}

std::vector<int> Network::leaves() const {
  std::vector<int> numbers = order();
  std::erase_if(numbers, [this](int number) { return !nodes[number].is_leaf(); });
  return numbers;
}

std::string text_of(const Network& network) {
  const std::vector<int> order = network.order();
  const auto name_of_wire = [&](Wire wire) {
    return !wire ? std::string("none")
                 : fmt::format("v{}{}", std::ranges::find(order, wire.node) - order.begin(),
                               wire.output == 0 ? "" : fmt::format(".{}", wire.output));
  };

  std::vector<std::string> statements;
  for (const int number : order) {
    const Network::Node& node = network.nodes[number];
    std::vector<std::string> arguments;
    std::ranges::transform(node.inputs, std::back_inserter(arguments), name_of_wire);
    const std::string rest = node.is_leaf() ? text_of(node.operand)
                                            : text_of(Case{{}, node.settings, node.output_count});
    if (!rest.empty()) {
      arguments.push_back(rest);
    }

    const char* leaf = node.is_constant ? "constant" : "input";
    statements.push_back(fmt::format("{}={}({})", name_of_wire({number}),
                                     node.is_leaf() ? leaf : node.op, joined(arguments)));
  }
  std::ranges::transform(network.outputs, std::back_inserter(statements), name_of_wire);
  return joined(statements);
}

std::optional<BuiltNetwork> build(const Runtime& runtime, const Network& network) {
  constexpr int64_t kMostElements = int64_t{1} << 15U;
  // A rule that asks about each axis would lead the search to ever more of them.
  constexpr int64_t kHighestRank = 8;

  GraphBuilder builder(runtime);
  std::vector<int> input_nodes;
  std::vector<std::vector<Operand>> types(network.nodes.size());
  std::vector<std::vector<Tensor>> values(network.nodes.size());
  const auto value_of = [&](Wire wire) {
    return wire && wire.output < std::ssize(values[wire.node]) ? values[wire.node][wire.output]
                                                               : Tensor();
  };

  try {
    for (const int number : network.order()) {
      const Network::Node& node = network.nodes[number];
      std::vector<Tensor> inputs;
      std::ranges::transform(node.inputs, std::back_inserter(inputs), value_of);
      values[number] = add_node(runtime, builder, node, std::to_string(number), inputs);
      if (node.is_leaf() && !node.is_constant) {
        input_nodes.push_back(number);
      }

      for (const Tensor& value : values[number]) {
        const Shape shape = value.shape();
        if (shape.count() > kMostElements || shape.rank() > kHighestRank) {
          return std::nullopt;
        }
        types[number].push_back({value.dtype(), {shape.begin(), shape.end()}, {1}});
      }
    }

    for (size_t output = 0; output < network.outputs.size(); ++output) {
      builder.output(fmt::format("output {}", output), value_of(network.outputs[output]));
    }
    return BuiltNetwork{builder.finish(), input_nodes, types};
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace tenon::opctl::check
