#include "compile/fusion.hpp"

#include <algorithm>
#include <ranges>

#include "tensor/tensor_state.hpp"

namespace tenon::detail {
namespace {

constexpr size_t kMostGroupSteps = 32;
constexpr size_t kMostGroupInputs = 15;

struct Group {
  /// From the last to the first.
  Unit nodes;
  std::vector<Program::Id> inputs;
  bool is_open;
};

bool can_fuse(const Program& program, const Program::Node& node) {
  return !node.must_run && !node.op->schema.on_host && program.body_of(node) != nullptr &&
         program.is_static(node);
}

/// The inputs that a group has once a node has joined it.
std::vector<Program::Id> inputs_with(std::vector<Program::Id> inputs, const Program::Node& node) {
  std::erase(inputs, node.outputs[0]);
  for (const Program::Id input : node.inputs) {
    if (std::ranges::count(inputs, input) == 0) {
      inputs.push_back(input);
    }
  }
  return inputs;
}

/// A smaller value would be computed again for each element that it is broadcast to.
bool try_join(const Program& program, Group& group, Program::Id id) {
  const Program::Node& node = program.node(id);
  const Program::Id result = program.node(group.nodes.front()).outputs[0];
  if (!group.is_open || group.nodes.size() == kMostGroupSteps ||
      !std::ranges::equal(sizes_of(program.type(node.outputs[0])),
                          sizes_of(program.type(result)))) {
    return false;
  }

  std::vector<Program::Id> inputs = inputs_with(group.inputs, node);
  if (inputs.size() > kMostGroupInputs) {
    return false;
  }
  group.inputs = std::move(inputs);
  group.nodes.push_back(id);
  return true;
}

}  // namespace

std::vector<Unit> form_units(const Program& program, bool fuse) {
  const std::vector<Program::Id> order = program.running_order();
  std::vector<Group> groups;
  std::vector<int32_t> group_of(program.node_count(), -1);

  // Backward, a node meets all its uses before itself. It joins the group that holds them all.
  for (const Program::Id id : std::views::reverse(order)) {
    const Program::Node& node = program.node(id);
    const bool fuses = fuse && can_fuse(program, node);
    const std::vector<Program::Use>& uses = program.value(node.outputs[0]).uses;
    const int32_t shared = fuses && !uses.empty() ? group_of[uses.front().node] : -1;
    const auto is_inside = [&](Program::Use use) { return group_of[use.node] == shared; };

    if (shared >= 0 && std::ranges::all_of(uses, is_inside) &&
        try_join(program, groups[shared], id)) {
      group_of[id] = shared;
    } else {
      group_of[id] = static_cast<int32_t>(groups.size());
      groups.push_back({.nodes = {id},
                        .inputs = fuses ? inputs_with({}, node) : std::vector<Program::Id>(),
                        .is_open = fuses});
    }
  }

  std::vector<Unit> units;
  units.reserve(groups.size());
  for (const Group& group : std::views::reverse(groups)) {
    units.emplace_back(group.nodes.rbegin(), group.nodes.rend());
  }
  return units;
}

}  // namespace tenon::detail
