#include "plugin/operator_state.hpp"

#include "schema/attribute_set.hpp"
#include "schema/schema_reader.hpp"

namespace tenon::detail {
namespace {

const Choices& no_choices() {
  static const Choices none;
  return none;
}

}  // namespace

KernelInfo Implementation::info() const {
  return {.device = device,
          .plugin = plugin->info.name,
          .dtypes = dtypes,
          .priority = priority,
          .fusable = is_body,
          .strided = is_body || (kernel.flags & TENON_KERNEL_STRIDED) != 0,
          .op = op,
          .op_version = op_version,
          .revision = revision,
          .may_decline = may_decline(),
          .yields = yields,
          .number = number};
}

OperatorState::OperatorState(const PluginState& plugin, const TenonOperatorDef& definition)
    : plugin(plugin),
      schema(read_schema(plugin.info, definition)),
      hooks(definition),
      default_attributes(AttributeSet::defaults(schema)),
      choices_(&no_choices()) {
  hooks.name = schema.name.c_str();
  summarize();
}

void OperatorState::summarize() {
  const auto is_data = [](const Slot& slot) { return !slot.contents && !slot.shape_only; };
  auto key = std::ranges::find_if(schema.inputs, &Slot::key);
  if (key == schema.inputs.end()) {
    key = std::ranges::find_if(schema.inputs, is_data);
  }
  if (key != schema.inputs.end()) {
    key_input_ = static_cast<int>(key - schema.inputs.begin());
  }

  for (const Slot& slot : schema.inputs) {
    input_names.push_back(slot.name.c_str());
    has_contents_inputs = has_contents_inputs || slot.contents;
    fixed_inputs += slot.variadic ? 0 : 1;
  }
  for (const Slot& slot : schema.outputs) {
    required_outputs += slot.optional ? 0 : 1;
  }

  const auto is_revised = [](const auto& slot) { return slot.revision > 0; };
  has_revisions_ = std::ranges::any_of(schema.inputs, is_revised) ||
                   std::ranges::any_of(schema.outputs, is_revised) ||
                   std::ranges::any_of(schema.attributes, is_revised);
}

int OperatorState::find_revision(const TenonOperands& operands) const {
  int revision = 0;
  for (int input = 0; input < operands.input_count; ++input) {
    if (operands.inputs[input] != nullptr) {
      revision = std::max(revision, input_slot(input).revision);
    }
  }
  for (int output = 0; output < operands.output_count; ++output) {
    revision = std::max(revision, output_slot(output).revision);
  }

  // An attribute at its default asks for nothing that an older kernel lacks.
  for (int slot = 0; slot < operands.attribute_count; ++slot) {
    if (digest_of(*operands.attributes[slot]) != digest_of(*default_attributes->slots()[slot])) {
      revision = std::max(revision, schema.attributes[slot].revision);
    }
  }
  return revision;
}

}  // namespace tenon::detail
