#include "compile/program.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/limits.hpp"
#include "call/kernel.hpp"
#include "tensor/tensor_state.hpp"

namespace tenon::detail {

TensorState& Program::type(Id value) const { return *Access::state(values_[value].type); }

SmallVector<const TenonTensor*> Program::types(std::span<const Id> values) const {
  SmallVector<const TenonTensor*> headers;
  for (const Id value : values) {
    headers.push_back(value == kNone ? nullptr : &type(value));
  }
  return headers;
}

Fact Program::fact(Id value) const {
  Fact fact = Fact::of(type(value));
  fact.contents = values_[value].sizes;
  return fact;
}

bool Program::is_half(Id value) const {
  return value != kNone && sdk::kHalves.contains(dtype_of(type(value)));
}

bool Program::takes_halves(const Node& node) const {
  return std::ranges::any_of(node.inputs, [this](Id input) { return is_half(input); });
}

bool Program::varies(Id value) const {
  return value != kNone &&
         (values_[value].sizes || std::ranges::any_of(sizes_of(type(value)), is_symbolic));
}

bool Program::is_checked(const Node& node) const {
  for (size_t index = 0; index < node.inputs.size(); ++index) {
    const Id input = node.inputs[index];
    if (input == kNone) {
      continue;
    }
    const bool has_elements = type(input).is_constant() || values_[input].sizes;
    if (!is_settled(type(input)) || (node.op->input_slot(index).contents && !has_elements)) {
      return false;
    }
  }
  return true;
}

bool Program::is_static(const Node& node) const {
  return is_checked(node) &&
         std::ranges::all_of(node.outputs, [this](Id output) { return is_settled(type(output)); });
}

SmallVector<const Implementation*> Program::choices(const Node& node,
                                                    const DeviceState& device) const {
  const SmallVector<const TenonTensor*> inputs = types(node.inputs);
  SmallVector<TenonTensor*> outputs;
  for (const Id output : node.outputs) {
    outputs.push_back(&type(output));
  }
  const TenonOperands operands =
      make_operands(node.attributes->slots(), span_of(inputs), span_of(outputs));
  return choices_for(*node.op, operands, device);
}

const Implementation* Program::body_of(const Node& node) const {
  if (!node.op->schema.elementwise) {
    return nullptr;
  }
  const SmallVector<const Implementation*> serving = choices(node, device_);
  const auto first = std::ranges::find_if(serving, [](const Implementation* choice) {
    return choice->is_body || !choice->is_foreign || !choice->yields;
  });
  return first != serving.end() && (*first)->is_body ? *first : nullptr;
}

Program::Id Program::add_value(Value value) {
  values_.push_back(std::move(value));
  return value_count() - 1;
}

Program::Id Program::add_node(Node node, std::vector<Tensor> output_types) {
  if (nodes_.size() > 2 * kMaxNodes) {
    reject("compiling the graph exceeds the limit of {} nodes", kMaxNodes);
  }

  const Id id = node_count();
  for (Tensor& output : output_types) {
    node.outputs.push_back(add_value({.type = std::move(output), .producer = id}));
  }
  node.use_places.resize(node.inputs.size());

  const Node& added = nodes_.emplace_back(std::move(node));
  for (int32_t slot = 0; added.state == State::live && slot < std::ssize(added.inputs); ++slot) {
    link(id, slot);
  }
  return id;
}

void Program::set_outputs(std::vector<Id> outputs) {
  Node& sink = nodes_[kSink];
  sink.inputs = std::move(outputs);
  sink.use_places.resize(sink.inputs.size());
  for (int32_t slot = 0; slot < std::ssize(sink.inputs); ++slot) {
    link(kSink, slot);
  }
}

void Program::link(Id node, int32_t slot) {
  if (const Id input = nodes_[node].inputs[slot]; input != kNone) {
    nodes_[node].use_places[slot] = static_cast<int32_t>(values_[input].uses.size());
    values_[input].uses.push_back({.node = node, .slot = slot});
  }
}

void Program::unlink(Id node, int32_t slot) {
  std::vector<Use>& uses = values_[nodes_[node].inputs[slot]].uses;
  const int32_t place = nodes_[node].use_places[slot];
  const Use moved = uses[place] = uses.back();
  nodes_[moved.node].use_places[moved.slot] = place;
  uses.pop_back();
}

void Program::replace(Id old, Id replacement) {
  for (const auto [node, slot] : std::exchange(values_[old].uses, {})) {
    nodes_[node].inputs[slot] = replacement;
    link(node, slot);
  }
}

bool Program::is_used(const Node& node) const {
  return std::ranges::any_of(node.outputs,
                             [this](Id output) { return !values_[output].uses.empty(); });
}

void Program::drop(Id id) {
  Node& node = nodes_[id];
  node.state = State::dropped;
  for (int32_t slot = 0; slot < std::ssize(node.inputs); ++slot) {
    if (node.inputs[slot] != kNone) {
      unlink(id, slot);
    }
  }
}

void Program::retire(Id id) {
  if (!is_used(nodes_[id])) {
    drop(id);
  }
}

void Program::discard_from(Id first) {
  for (Id id = first; id < node_count(); ++id) {
    if (nodes_[id].state == State::live) {
      drop(id);
    }
  }
}

void Program::sweep(std::vector<Id> candidates) {
  while (!candidates.empty()) {
    const Id id = candidates.back();
    candidates.pop_back();
    if (id <= kSink || nodes_[id].state != State::live || nodes_[id].must_run ||
        is_used(nodes_[id])) {
      continue;
    }

    // Once its hooks have passed, only a view or a body is sure to take any elements.
    Node& node = nodes_[id];
    if (!node.op->schema.has_view && !node.is_replaced && body_of(node) == nullptr) {
      node.must_run = true;
      continue;
    }

    drop(id);
    for (const Id input : node.inputs) {
      candidates.push_back(input == kNone ? kNone : values_[input].producer);
    }
  }
}

std::vector<Program::Id> Program::nodes_from(Id first) const {
  std::vector<Id> ids(node_count() - first);
  std::iota(ids.begin(), ids.end(), first);
  return ids;
}

std::vector<Program::Id> Program::running_order() const {
  std::vector<Id> roots;
  for (Id node = kSink + 1; node < node_count(); ++node) {
    if (nodes_[node].state == State::live) {
      roots.push_back(node);
    }
  }
  std::ranges::stable_sort(roots, {}, [this](Id node) { return nodes_[node].source; });

  enum class Mark : uint8_t { fresh, open, done };
  std::vector<Mark> marks(nodes_.size(), Mark::fresh);
  std::vector<Id> order;
  std::vector<Use> path;
  const auto enter = [&](Id node) {
    if (node == kNone || nodes_[node].state != State::live || marks[node] == Mark::done) {
      return;
    }
    if (std::exchange(marks[node], Mark::open) == Mark::open) {
      blame_plugin("a rewrite has made {} depend on itself", nodes_[node].op->schema.name);
    }
    path.push_back({.node = node, .slot = 0});
  };

  for (const Id root : roots) {
    for (enter(root); !path.empty();) {
      const Id node = path.back().node;
      if (const int32_t slot = path.back().slot++; slot < std::ssize(nodes_[node].inputs)) {
        const Id input = nodes_[node].inputs[slot];
        enter(input == kNone ? kNone : values_[input].producer);
        continue;
      }
      marks[node] = Mark::done;
      order.push_back(node);
      path.pop_back();
    }
  }
  return order;
}

CallSite Program::site_of(const Node& node) const {
  const SmallVector<const TenonTensor*> inputs = types(node.inputs);
  return site_in_graph(graph_, node.source, *node.op, span_of(inputs));
}

CallSite site_in_graph(const GraphBody& graph, int32_t source, const OperatorState& op,
                       Inputs inputs) {
  const GraphNode& node = graph.nodes[source];
  CallSite site = site_of(op, inputs);
  site.node = node.name;
  for (size_t input = 0; node.op == &op && input < std::min(inputs.size(), node.inputs.size());
       ++input) {
    if (node.inputs[input] != Graph::kAbsent) {
      site.inputs[input].origin = graph.origin_of(node.inputs[input]);
    }
  }
  return site;
}

}  // namespace tenon::detail
