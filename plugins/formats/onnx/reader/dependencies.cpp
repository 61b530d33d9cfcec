#include "reader/dependencies.hpp"

#include <cstdint>
#include <string>
#include <tenon/format.hpp>
#include <unordered_map>
#include <unordered_set>

namespace tenon::onnx_format {
namespace {

using Names = std::vector<std::string_view>;

Names needed_names(const onnx::NodeProto& node) {
  Names names = captured_names(node);
  names.insert(names.end(), node.input().begin(), node.input().end());
  std::erase(names, "");
  return names;
}

Names free_names(const onnx::GraphProto& graph) {
  std::unordered_set<std::string_view> defined;
  for (const onnx::ValueInfoProto& input : graph.input()) {
    defined.insert(input.name());
  }
  for (const onnx::TensorProto& initializer : graph.initializer()) {
    defined.insert(initializer.name());
  }

  Names used;
  for (const onnx::NodeProto& node : graph.node()) {
    defined.insert(node.output().begin(), node.output().end());
    const Names needed = needed_names(node);
    used.insert(used.end(), needed.begin(), needed.end());
  }
  for (const onnx::ValueInfoProto& output : graph.output()) {
    used.emplace_back(output.name());
  }

  std::erase_if(used, [&](std::string_view name) { return defined.contains(name); });
  return used;
}

}  // namespace

std::string_view label_of(const onnx::NodeProto& node) {
  return node.name().empty() && node.output_size() > 0 ? node.output(0) : node.name();
}

Names captured_names(const onnx::NodeProto& node) {
  Names names;
  std::unordered_set<std::string_view> seen;
  for (const onnx::AttributeProto& attribute : node.attribute()) {
    if (!attribute.has_g()) {
      continue;
    }
    for (const std::string_view name : free_names(attribute.g())) {
      if (seen.insert(name).second) {
        names.push_back(name);
      }
    }
  }
  return names;
}

std::vector<const onnx::NodeProto*> sort_nodes(const Nodes& nodes) {
  std::unordered_map<std::string_view, int> producers;
  for (int index = 0; index < nodes.size(); ++index) {
    for (const std::string& name : nodes[index].output()) {
      producers.emplace(name, index);
    }
  }

  // Depth first: a node is waiting while it stands on the stack beneath those that it needs.
  enum class State : uint8_t { unseen, waiting, placed };
  std::vector<State> states(nodes.size(), State::unseen);
  std::vector<int> stack;
  for (int index = nodes.size() - 1; index >= 0; --index) {
    stack.push_back(index);
  }

  std::vector<const onnx::NodeProto*> order;
  while (!stack.empty()) {
    const int index = stack.back();
    if (states[index] != State::unseen) {
      if (states[index] == State::waiting) {
        order.push_back(&nodes[index]);
      }
      states[index] = State::placed;
      stack.pop_back();
      continue;
    }

    states[index] = State::waiting;
    for (const std::string_view name : needed_names(nodes[index])) {
      const auto producer = producers.find(name);
      if (producer != producers.end()) {
        sdk::require(states[producer->second] != State::waiting, "the graph has a cycle: '", name,
                     "' depends on itself");
        stack.push_back(producer->second);
      }
    }
  }
  return order;
}

}  // namespace tenon::onnx_format
