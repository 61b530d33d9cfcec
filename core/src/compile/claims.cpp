#include "compile/claims.hpp"

#include <algorithm>

#include "call/kernel.hpp"
#include "device/runtime_state.hpp"
#include "tensor/transfer.hpp"
#include "tensor/weight.hpp"

namespace tenon::detail {

bool Claims::bars(const Rewrite& rule, Program::Id id) {
  const Program::Node& node = assembler_.program().node(id);
  if (std::ranges::all_of(node.op->choices().all, &Implementation::yields)) {
    return false;
  }

  const auto [entry, is_new] = claimants_.try_emplace(id);
  if (is_new) {
    entry->second = find_claimant(node);
  }
  return entry->second != nullptr && entry->second != rule.plugin;
}

const PluginState* Claims::find_claimant(const Program::Node& node) const {
  const Program& program = assembler_.program();
  DeviceState& planned = *assembler_.setting().device;
  DeviceState& device = node.op->schema.on_host ? planned.runtime().host() : planned;

  // A kernel cannot be asked about symbols, so there a claimant has the benefit of the doubt.
  const bool can_ask =
      program.is_static(node) &&
      std::ranges::none_of(node.inputs, [&](Program::Id input) { return program.varies(input); });

  const SmallVector<const Implementation*> choices = program.choices(node, device);
  for (auto rest = span_of(choices); !std::ranges::all_of(rest, &Implementation::yields);
       rest = rest.subspan(1)) {
    const Implementation& choice = *rest.front();
    if (!choice.may_decline() || (can_ask ? accepts(choice, node, device) : !choice.yields)) {
      return choice.yields ? nullptr : choice.plugin;
    }
  }
  return nullptr;
}

bool Claims::accepts(const Implementation& choice, const Program::Node& node,
                     DeviceState& device) const {
  const Program& program = assembler_.program();

  // No kernel is ever prepared for a call whose outputs are all empty.
  if (std::ranges::all_of(node.outputs,
                          [&](Program::Id output) { return is_empty(program.type(output)); })) {
    return false;
  }

  SmallVector<const TenonTensor*> inputs = program.types(node.inputs);
  std::vector<Tensor> constants;
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (inputs[index] == nullptr || !state_of(*inputs[index]).is_constant()) {
      continue;
    }

    Tensor constant = *assembler_.folder().elements(node.inputs[index]);
    if (node.op->input_slot(index).contents) {
      constant = readable(constant);
    } else if (state_of(constant).device != &device || !state_of(constant).is_dense()) {
      constant = placed(state_of(with_elements(constant)), device, true);
    }
    inputs[index] = &state_of(constants.emplace_back(std::move(constant)));
  }

  SmallVector<TenonTensor*> outputs;
  for (const Program::Id output : node.outputs) {
    outputs.push_back(&program.type(output));
  }
  try {
    return Kernel(choice, device, nullptr)
        .prepare(make_operands(node.attributes->slots(), span_of(inputs), span_of(outputs)),
                 TENON_CALL_PLANNED, assembler_.setting().cancellation);
  } catch (...) {
    rethrow_at(program.site_of(node));
  }
}

}  // namespace tenon::detail
