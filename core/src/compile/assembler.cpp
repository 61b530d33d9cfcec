#include "compile/assembler.hpp"

#include <utility>

#include "builder/nesting.hpp"
#include "call/kept_attributes.hpp"
#include "compile/program_builder.hpp"
#include "device/runtime_state.hpp"
#include "tensor/transfer.hpp"

namespace tenon::detail {
namespace {

Digest key_of(const Program::Node& node, size_t output_count) {
  return digest_of(node.attributes->slots())
      .add_address(node.op)
      .add(output_count)
      .add_bytes(node.inputs.data(), node.inputs.size() * sizeof(Program::Id));
}

}  // namespace

Assembler::Assembler(Program& program, Folder& folder, const Setting& setting,
                     std::span<const Rewrite* const> rewrites)
    : program_(program), folder_(folder), setting_(setting) {
  for (const Rewrite* rewrite : rewrites) {
    rewritten_operators_.insert(rewrite->op);
  }
}

std::vector<Assembler::Id> Assembler::add(Program::Node node, size_t output_count) {
  const SmallVector<const TenonTensor*> types = program_.types(node.inputs);
  AbstractCall call(*node.op, node.attributes->slots(), span_of(types), output_count);
  try {
    std::vector<Tensor> readable;
    call.infer_dtypes();
    prepare_inputs(node, call, readable);
    call.infer_shapes();
  } catch (...) {
    rethrow_at(program_.site_of(node));
  }

  std::vector<Tensor> outputs;
  for (const TenonTensor* output : outputs_of(call.operands())) {
    outputs.push_back(make_shell(*setting_.device, *output));
  }
  if (folder_.accepts(node, call.operands())) {
    return folder_.fold(std::move(node), std::move(outputs));
  }

  if (folder_.mode() == Mode::compiled && !node.op->schema.side_effects) {
    const Digest key = key_of(node, output_count);
    if (const Id twin = find_twin(key); twin != Program::kNone) {
      return program_.node(twin).outputs;
    }
    calls_[key] = program_.node_count();
  }

  const Id id = program_.add_node(std::move(node), std::move(outputs));
  return decompose(id).value_or(program_.node(id).outputs);
}

void Assembler::prepare_inputs(Program::Node& node, AbstractCall& call,
                               std::vector<Tensor>& readable) {
  for (size_t index = 0; index < node.inputs.size(); ++index) {
    Id& input = node.inputs[index];
    if (input == Program::kNone) {
      continue;
    }

    const Slot& slot = node.op->input_slot(index);
    if (slot.shape_only && is_concrete(call.input(index))) {
      input = folder_.add_placeholder(call.input(index));
      continue;
    }
    if (program_.value(input).is_placeholder) {
      blame_plugin("input '{}' is given a value that has a shape but no elements", slot.name);
    }

    if (call.input(index).dtype != program_.type(input).dtype) {
      input = convert(input, call.input(index).dtype, node.source);
    }
    if (slot.contents && program_.type(input).is_constant()) {
      readable.push_back(on_host(state_of(*folder_.elements(input))));
      call.contents.read(index, state_of(readable.back()), true);
    }
  }
}

Assembler::Id Assembler::convert(Id value, TenonDType dtype, int32_t source) {
  const OperatorState& converter = setting_.device->runtime().converter();
  const Attribute target(converter.schema.attributes[0].name, static_cast<DType>(dtype));
  return add({.op = &converter,
              .attributes = keep_attributes({target}),
              .inputs = {value},
              .source = source},
             1)[0];
}

Assembler::Id Assembler::find_twin(const Digest& key) const {
  const auto entry = calls_.find(key);
  if (entry == calls_.end()) {
    return Program::kNone;
  }

  // A rewrite may have dropped it or changed its inputs since.
  const Program::Node& twin = program_.node(entry->second);
  const bool is_same =
      twin.state == Program::State::live && key_of(twin, twin.outputs.size()) == key;
  return is_same ? entry->second : Program::kNone;
}

bool Assembler::needs_decomposing(const Program::Node& node) const {
  const Schema& schema = node.op->schema;
  if (folder_.mode() == Mode::eager || decomposing_ == Decomposing::never ||
      !schema.has_decomposition || schema.has_view || schema.side_effects) {
    return false;
  }

  const auto is_settled = [this](Id input) {
    return input == Program::kNone || is_concrete(program_.type(input));
  };
  const bool waits = decomposing_ == Decomposing::unless_rewritten &&
                     rewritten_operators_.contains(schema.name) && program_.is_concrete(node);
  DeviceState& device = schema.on_host ? setting_.device->runtime().host() : *setting_.device;
  return !waits && std::ranges::all_of(node.inputs, is_settled) &&
         program_.first_choice(node, device) == nullptr;
}

std::optional<std::vector<Assembler::Id>> Assembler::decompose(Id id) {
  const Program::Node& node = program_.node(id);
  if (!needs_decomposing(node)) {
    return std::nullopt;
  }

  try {
    const NestedDecomposition nested;
    Context context(node.op->plugin, node.op->hooks.data, setting_.cancellation);
    ProgramBuilder builder(context, *this, id);

    // An equal call must not be merged with this one while it runs, nor after it is replaced.
    const Digest key = key_of(node, node.outputs.size());
    calls_.erase(key);
    return builder.replacements(node.op->hooks.decompose, "its decomposition");
  } catch (...) {
    rethrow_at(program_.site_of(node));
  }
}

void Assembler::decompose_the_rest() {
  decomposing_ = Decomposing::always;
  for (const Id id : program_.schedule()) {
    if (program_.node(id).state != Program::State::live) {
      continue;
    }

    const Id first_new = program_.node_count();
    if (const std::optional<std::vector<Id>> results = decompose(id)) {
      for (size_t output = 0; output < results->size(); ++output) {
        program_.replace(program_.node(id).outputs[output], (*results)[output]);
      }
      program_.drop_if_unused(id);
    }
    program_.drop_unused_from(first_new);
  }
}

}  // namespace tenon::detail
