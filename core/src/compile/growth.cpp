#include "compile/growth.hpp"

#include <algorithm>
#include <tenon/sdk/attributes.hpp>

#include "base/strings.hpp"
#include "tensor/tensor_state.hpp"

namespace tenon::detail {
namespace {

size_t place_of(const std::string& name, const std::vector<ValueType>& ports, const char* kind) {
  const auto found = std::ranges::find(ports, name, &ValueType::name);
  if (found == ports.end()) {
    reject("the state names the {} {}, which the graph does not have{}", kind, quote(name),
           suggest(name, names_of(ports), format("{}s", kind)));
  }
  return found - ports.begin();
}

/// The live node that makes the memory of a value, if any does.
Program::Id maker_behind_views(const Program& program, Program::Id value) {
  Program::Id id = program.value(value).producer;
  while (id != Program::kNone && program.node(id).op->schema.has_view) {
    id = program.value(program.node(id).inputs[0]).producer;
  }
  return id != Program::kNone && program.node(id).state == Program::State::live ? id
                                                                                : Program::kNone;
}

int32_t joined_axis(const Program& program, const Program::Node& node) {
  const AttributeSlots slots = node.attributes->slots();
  const sdk::Attributes attributes(slots.data(), static_cast<int32_t>(slots.size()));
  const auto axis = attributes.attr<int64_t>("axis");
  const int32_t rank = program.type(node.outputs[0]).rank;
  if (axis < -rank || axis >= rank) {
    blame_plugin("{} joins its inputs along an axis that its output lacks", node.op->schema.name);
  }
  return static_cast<int32_t>(axis < 0 ? axis + rank : axis);
}

}  // namespace

std::vector<StatePlaces> places_of(const GraphBody& graph, std::span<const StatePair> pairs) {
  std::vector<StatePlaces> places;
  for (const auto& [input, output] : pairs) {
    const size_t place = place_of(input, graph.inputs, "input");
    if (std::ranges::count(places, place, &StatePlaces::input) > 0) {
      reject("the state names the input {} twice", quote(input));
    }
    places.push_back({.input = place, .output = place_of(output, graph.outputs, "output")});
  }
  return places;
}

std::vector<Growth> find_growths(const Program& program, std::span<const Program::Id> inputs,
                                 std::span<const StatePlaces> state) {
  std::vector<Growth> growths;
  for (const auto [input, output] : state) {
    const Program::Id id = maker_behind_views(program, program.node(Program::kSink).inputs[output]);
    if (id == Program::kNone) {
      continue;
    }

    const Program::Node& node = program.node(id);
    if (node.op->schema.joins && node.inputs[0] == inputs[input] && program.is_static(node)) {
      growths.push_back({.input = input, .node = id, .axis = joined_axis(program, node)});
    }
  }
  return growths;
}

}  // namespace tenon::detail
