#include "opctl/check/rewrites/samples.hpp"

#include <algorithm>
#include <set>

#include "opctl/check/call_graph.hpp"
#include "opctl/check/filling.hpp"
#include "opctl/check/parser.hpp"
#include "opctl/check/rewrites/layers.hpp"
#include "opctl/check/rewrites/variants.hpp"

namespace tenon::opctl::check {
namespace {

/// A square lets most operators follow each other, and most mistakes keep its shape.
Operand square_matrix() { return {DType::float32, {3, 3}, {1}}; }

bool have_one_type(const Operand& one, const Operand& other) {
  return one.dtype == other.dtype && one.shape == other.shape;
}

/// Its example, in float32 where that may be, or else square matrices.
Case first_call_of(const Schema& schema) {
  Case call;
  try {
    call = parse_example(schema);
  } catch (const Error&) {
    call.inputs.resize(fixed_input_count(schema));
  }

  for (size_t index = 0; index < call.inputs.size(); ++index) {
    const Slot& slot = slot_of(schema, index);
    Operand& input = call.inputs[index];
    if (!input && !slot.optional) {
      input = square_matrix();
    } else if (input.dtype == DType::int64 && !slot.contents &&
               slot.dtypes.contains(DType::float32)) {
      input.dtype = DType::float32;
    }
  }
  return call;
}

void put_call(Network& network, int leaf, const Schema& schema, const Case& call) {
  Network::Node node = network.call_on_leaves(schema, call);
  network.nodes[leaf] = std::move(node);
}

/// A binary call on one value twice, and on each usual constant. What a rule asks of such inputs
/// may leave no trace.
void add_special_operands(const Network& network, int call, std::vector<Network>& networks) {
  const std::vector<Wire>& inputs = network.nodes[call].inputs;
  networks.emplace_back(network).nodes[call].inputs[1] = inputs[0];

  const DType dtype = network.nodes[inputs[1].node].operand.dtype;
  for (const Number number : kUsualNumbers) {
    for (const Wire input : holds(dtype, number) ? inputs : std::vector<Wire>()) {
      networks.emplace_back(network).nodes[input.node] = {.operand = Operand::scalar(dtype, number),
                                                          .is_constant = true};
    }
  }
}

}  // namespace

Samples::Samples(const Runtime& runtime, const std::string& plugin, Random& random)
    : runtime_(runtime), random_(random), layers_(written_out_layers(runtime, random)) {
  std::vector<Operator> operators = runtime.operators();
  std::ranges::stable_sort(operators, {}, [&](const Operator& op) {
    return std::pair(op.schema().plugin != plugin, !op.schema().elementwise);
  });
  for (const Operator& op : operators) {
    // No rewrite sees a call of these kinds.
    const Schema& schema = op.schema();
    if (!schema.side_effects && !schema.data_dependent &&
        schema.version == runtime.op(schema.name).schema().version) {
      add(op);
    }
  }

  std::set<std::string> common;
  for (const Network& layer : layers_) {
    for (const int number : layer.order()) {
      common.insert(layer.nodes[number].op);
    }
  }
  for (Sample& sample : samples_) {
    const Schema& schema = sample.op.schema();
    sample.is_common = common.erase(schema.name) > 0;
  }
}

void Samples::add(const Operator& op) {
  const Schema& schema = op.schema();
  const Case call = first_call_of(schema);
  samples_.push_back({op, call});

  // A rule's test of an attribute or an absent input leaves no trace, so the likeliest answers
  // are tried blindly.
  Case plain = call;
  Case flagged = call;
  for (const AttributeSchema& attribute : schema.attributes) {
    if (!attribute.required) {
      std::erase_if(plain.settings,
                    [&](const Setting& setting) { return setting.name == attribute.name; });
    }
    if (attribute.name == "keepdims") {
      flagged.set({.name = attribute.name, .numbers = Operand::scalar(DType::boolean, 1)});
    }
  }
  Case bare = call;
  for (size_t index = 0; index < fixed_input_count(schema); ++index) {
    bare.inputs[index] = schema.inputs[index].optional ? Operand() : call.inputs[index];
  }
  for (const Case& other : {plain, flagged, bare}) {
    if (text_of(other) != text_of(call)) {
      samples_.push_back({op, other});
    }
  }
}

Case Samples::fitted(const Sample& sample, const Operand& type) const {
  Case call = sample.call;
  const std::vector<size_t> data = data_inputs(sample.op.schema(), call);
  for (const size_t index : data) {
    const Operand& first = sample.call.inputs[data.front()];
    Operand& input = call.inputs[index];
    if (is_float(input.dtype) && is_float(type.dtype)) {
      input.dtype = type.dtype;
    }
    if (input.shape == first.shape || (sample.op.schema().elementwise && input.rank() > 0)) {
      input.shape = type.shape;
      input.elements.resize(std::max<size_t>(input.elements.size(), 1));
      fill_floats(input, Floats::coarse, false, random_);
    }
  }
  return call;
}

std::vector<Network> Samples::seeds(const std::vector<std::string>& anchors) const {
  std::vector<Network> networks;
  std::vector<Network> decompositions;
  for (const Sample& sample : samples_) {
    const Schema& schema = sample.op.schema();
    for (const Case& call : {fitted(sample, square_matrix()), sample.call}) {
      if (std::ranges::count(anchors, schema.name) > 0) {
        networks.push_back(Network::of(schema, call));
      }
      if (!schema.has_decomposition) {
        continue;
      }

      std::vector<Operand> inputs;
      for (const size_t index : data_inputs(schema, call)) {
        inputs.push_back(call.inputs[index]);
      }
      try {
        const Graph graph = graph_of(runtime_, sample.op, call).decompose([&](const Schema& other) {
          return &other == &schema;
        });
        if (const std::optional<Network> network = Network::of(graph, inputs)) {
          decompositions.push_back(*network);
        }
      } catch (const Error&) {
        continue;
      }
    }
  }

  std::ranges::stable_sort(decompositions, {}, [](const Network& one) { return one.nodes.size(); });
  networks.insert(networks.end(), layers_.begin(), layers_.end());
  networks.insert(networks.end(), decompositions.begin(), decompositions.end());
  return networks;
}

std::optional<Network> Samples::around(const Sample& sample, Network network, int leaf) const {
  const Network alone = Network::of(sample.op.schema(), sample.call);
  const std::optional<BuiltNetwork> built = build(runtime_, alone);
  if (!built) {
    return std::nullopt;
  }

  const Operand& result = built->types[alone.outputs[0].node][0];
  const Operand replaced = network.nodes[leaf].operand;
  for (const int other : network.leaves()) {
    if (have_one_type(network.nodes[other].operand, replaced)) {
      reshape_leaf(network.nodes[other], result.shape, random_);
    }
  }
  put_call(network, leaf, sample.op.schema(), sample.call);
  return network;
}

Network Samples::grown(Network network, int leaf, const Sample& sample) const {
  const Schema& schema = sample.op.schema();
  const Network::Node replaced = network.nodes[leaf];
  const Case call = fitted(sample, replaced.operand);
  put_call(network, leaf, schema, call);
  for (const size_t index : data_inputs(schema, call)) {
    network.nodes[network.nodes[leaf].inputs[index].node].is_constant = replaced.is_constant;
  }
  return network;
}

std::vector<Network> Samples::joint_growths(const Network& network, int first, int second) const {
  std::vector<Network> networks;
  std::vector<Network> mixed;
  for (const Sample& one : samples_) {
    const Network half = grown(network, first, one);
    if (!build(runtime_, half)) {
      continue;
    }

    networks.push_back(grown(half, second, one));
    for (const Sample& other : samples_) {
      if (one.is_common && other.is_common && &one != &other) {
        mixed.push_back(grown(half, second, other));
      }
    }
  }
  networks.insert(networks.end(), mixed.begin(), mixed.end());
  return networks;
}

std::vector<Network> Samples::growths(const Network& network, int leaf) const {
  const Network::Node& replaced = network.nodes[leaf];
  std::vector<int> alike = network.leaves();
  std::erase_if(alike, [&](int other) {
    const Network::Node& node = network.nodes[other];
    return other == leaf || node.is_constant || !have_one_type(node.operand, replaced.operand);
  });

  std::vector<Network> networks;
  for (const Sample& sample : samples_) {
    const Schema& schema = sample.op.schema();
    const std::vector<size_t> data = data_inputs(schema, sample.call);
    const Network next = grown(network, leaf, sample);
    if (!build(runtime_, next)) {
      if (std::optional<Network> adapted = around(sample, network, leaf)) {
        networks.push_back(std::move(*adapted));
      }
      continue;
    }

    // A value may meet itself again, as in x * sigmoid(x).
    networks.push_back(next);
    for (const int other : data.empty() ? std::vector<int>() : alike) {
      networks.emplace_back(next).nodes[leaf].inputs[data.front()] = {other};
    }
    if (sample.is_common && data.size() == 2 && next.nodes[leaf].inputs.size() == 2) {
      add_special_operands(next, leaf, networks);
    }
  }
  return networks;
}

}  // namespace tenon::opctl::check
