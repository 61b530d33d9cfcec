#include "compile/assembler.hpp"

#include <utility>

#include "builder/nesting.hpp"
#include "call/kept_attributes.hpp"
#include "compile/program_builder.hpp"
#include "device/runtime_state.hpp"
#include "tensor/weight.hpp"

namespace tenon::detail {
namespace {

/// A conversion that the graph itself asks for is kept apart from the steps of other operators.
Digest key_of(const Program& program, const Program::Node& node, size_t output_count) {
  return digest_of(node.attributes->slots())
      .add(is_converter(*node.op) && is_converter(*program.source_of(node).op) ? 1 : 0)
      .add_address(node.op)
      .add(output_count)
      .add_bytes(node.inputs.data(), node.inputs.size() * sizeof(Program::Id));
}

}  // namespace

Assembler::Assembler(Program& program, Folder& folder, Symbols& symbols, const Setting& setting,
                     std::span<const Rewrite* const> rewrites)
    : program_(program), folder_(folder), symbols_(symbols), setting_(setting) {
  for (const Rewrite* rewrite : rewrites) {
    rewritten_operators_.insert(rewrite->op);
  }
}

std::vector<Assembler::Id> Assembler::add(Program::Node node, size_t output_count) {
  std::vector<Fact> outputs;
  try {
    outputs = infer(node, output_count);
    if (waits_for_numbers(node, outputs)) {
      give_up_symbols();
    }
  } catch (...) {
    rethrow_at(program_.site_of(node));
  }

  if (std::ranges::all_of(outputs,
                          [](const Fact& output) { return output.contents.has_value(); })) {
    std::vector<Id> lists(output_count);
    std::ranges::transform(outputs, lists.begin(),
                           [this](const Fact& list) { return folder_.add_sizes(list); });
    return lists;
  }

  std::vector<Tensor> types;
  types.reserve(output_count);
  for (const Fact& output : outputs) {
    types.push_back(make_shell(*setting_.device, output.header()));
  }
  return folder_.accepts(node, types) ? folder_.fold(std::move(node), std::move(types))
                                      : add_live(std::move(node), std::move(types));
}

std::vector<Fact> Assembler::infer(Program::Node& node, size_t output_count) {
  const SmallVector<const TenonTensor*> types = program_.types(node.inputs);
  AbstractCall call(*node.op, node.attributes->slots(), span_of(types), output_count);
  call.infer_dtypes();
  prepare_inputs(node, call);
  if (std::ranges::any_of(node.inputs, [this](Id input) { return program_.varies(input); })) {
    return symbols_.infer(hook_call(node, output_count));
  }

  std::vector<Tensor> constants;
  for (size_t index = 0; index < node.inputs.size(); ++index) {
    const Id input = node.inputs[index];
    if (input != Program::kNone && node.op->input_slot(index).contents &&
        program_.type(input).is_constant()) {
      call.contents.read(
          index, state_of(constants.emplace_back(readable(*folder_.elements(input)))), true);
    }
  }
  call.infer_shapes();

  std::vector<Fact> outputs(output_count);
  std::ranges::transform(outputs_of(call.operands()), outputs.begin(),
                         [](const TenonTensor* type) { return Fact::of(*type); });
  return outputs;
}

void Assembler::prepare_inputs(Program::Node& node, const AbstractCall& call) {
  for (size_t index = 0; index < node.inputs.size(); ++index) {
    Id& input = node.inputs[index];
    if (input == Program::kNone) {
      continue;
    }

    const Slot& slot = node.op->input_slot(index);
    if (slot.shape_only && is_settled(call.input(index))) {
      input = folder_.add_placeholder(call.input(index));
      continue;
    }
    if (program_.value(input).is_placeholder) {
      blame_plugin("input '{}' is given a value that has a shape but no elements", slot.name);
    }

    if (call.input(index).dtype != program_.type(input).dtype) {
      input = convert(input, call.input(index).dtype, node.source);
    }
  }
}

bool Assembler::waits_for_numbers(const Program::Node& node, std::span<const Fact> outputs) const {
  bool reads_sizes = false;
  for (size_t index = 0; index < node.inputs.size(); ++index) {
    const Id input = node.inputs[index];
    reads_sizes = reads_sizes || (input != Program::kNone && node.op->input_slot(index).contents &&
                                  program_.value(input).follows_sizes);
  }

  // A view of a known shape costs next to nothing if it is made in the run.
  const auto is_shaped = [](const Fact& output) { return is_settled(output.header()); };
  return reads_sizes && !(node.op->schema.has_view && std::ranges::all_of(outputs, is_shaped));
}

bool Assembler::follows_sizes(const Program::Node& node) const {
  const auto is_of_sizes = [this](Id input) {
    return input != Program::kNone &&
           (program_.value(input).follows_sizes || program_.varies(input));
  };
  const auto is_known_before_the_run = [this](Id input) {
    if (input == Program::kNone) {
      return true;
    }
    const Program::Value& value = program_.value(input);
    return value.is_placeholder || value.sizes || value.follows_sizes ||
           program_.type(input).is_constant();
  };
  return !symbols_.empty() && std::ranges::any_of(node.inputs, is_of_sizes) &&
         std::ranges::all_of(node.inputs, is_known_before_the_run) &&
         !has_side_effects(*node.op, node.attributes->slots());
}

HookCall Assembler::hook_call(const Program::Node& node, size_t output_count) const {
  HookCall call{.op = node.op,
                .attributes = node.attributes,
                .output_count = output_count,
                .follows_sizes = follows_sizes(node)};
  for (size_t index = 0; index < node.inputs.size(); ++index) {
    const Id value = node.inputs[index];
    std::optional<HookCall::Input>& input = call.inputs.emplace_back();
    if (value == Program::kNone) {
      continue;
    }

    input = {.fact = program_.fact(value)};
    const TensorState& type = program_.type(value);
    if (type.is_constant() && (node.op->input_slot(index).contents || is_small_integers(type))) {
      input->elements = readable(*folder_.elements(value));
    }
  }
  return call;
}

bool Assembler::checks_itself(const Program::Node& node, std::span<const Tensor> outputs) const {
  const auto is_input_shaped = [this](Id input) {
    return input == Program::kNone || is_settled(program_.type(input));
  };
  const auto is_shaped = [](const Tensor& output) { return is_settled(state_of(output)); };
  return decomposing_ != Decomposing::never && std::ranges::all_of(node.inputs, is_input_shaped) &&
         std::ranges::all_of(outputs, is_shaped);
}

std::vector<Assembler::Id> Assembler::add_live(Program::Node node,
                                               std::vector<Tensor> output_types) {
  const bool has_effects = has_side_effects(*node.op, node.attributes->slots());
  if (folder_.mode() == Mode::compiled && !has_effects) {
    const Digest key = key_of(program_, node, output_types.size());
    if (const Id twin = find_twin(key); twin != Program::kNone) {
      return program_.node(twin).outputs;
    }
    calls_[key] = program_.node_count();
  }

  const bool is_checked = program_.is_checked(node);
  const bool is_of_sizes = follows_sizes(node);
  hides_conflicts_ = hides_conflicts_ || (!is_checked && !checks_itself(node, output_types));
  node.must_run = has_effects || !is_checked;

  const Id id = program_.add_node(std::move(node), std::move(output_types));
  for (const Id output : program_.node(id).outputs) {
    program_.value(output).follows_sizes = is_of_sizes;
  }

  std::optional<std::vector<Id>> results = decompose(id);
  if (!results) {
    return program_.node(id).outputs;
  }
  program_.retire(id);
  return std::move(*results);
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
      twin.state == Program::State::live && key_of(program_, twin, twin.outputs.size()) == key;
  return is_same ? entry->second : Program::kNone;
}

bool Assembler::needs_decomposing(const Program::Node& node) const {
  const Schema& schema = node.op->schema;
  if (folder_.mode() == Mode::eager || decomposing_ == Decomposing::never ||
      !schema.has_decomposition || schema.has_view || schema.side_effects) {
    return false;
  }

  const bool may_wait = decomposing_ == Decomposing::unless_rewritten ||
                        (decomposing_ == Decomposing::halves_too && !program_.takes_halves(node));
  const bool waits =
      may_wait && rewritten_operators_.contains(schema.name) && program_.is_static(node);
  const DeviceState& device = schema.on_host ? setting_.device->runtime().host() : *setting_.device;
  return !waits && program_.is_checked(node) && program_.choices(node, device).empty();
}

std::optional<std::vector<Assembler::Id>> Assembler::decompose(Id id) {
  const Program::Node& node = program_.node(id);
  if (!needs_decomposing(node)) {
    return std::nullopt;
  }

  try {
    const NestedDecomposition nested;
    Context context(node.op->plugin, node.op->hooks.data, setting_.cancellation);
    using Symbolic = ProgramBuilder::Symbolic;
    const bool takes_symbols = (node.op->hooks.flags & TENON_OPERATOR_TAKES_SYMBOLS) != 0;
    ProgramBuilder builder(context, *this, id, takes_symbols ? Symbolic::shown : Symbolic::refused);

    // An equal call must not be merged with this one while it runs, nor after it is replaced.
    const Digest key = key_of(program_, node, node.outputs.size());
    calls_.erase(key);
    std::optional<std::vector<Id>> results =
        builder.replacements(node.op->hooks.decompose, "its decomposition");

    // One whose sizes depend on data may have to wait for the run. Any other may have lacked a
    // number.
    const bool involves_sizes =
        std::ranges::any_of(node.inputs, [this](Id input) { return program_.varies(input); });
    if (!results && involves_sizes && !node.op->schema.data_dependent) {
      give_up_symbols();
    }
    return results;
  } catch (...) {
    rethrow_at(program_.site_of(node));
  }
}

void Assembler::decompose_the_rest(Decomposing when) {
  decomposing_ = when;
  for (const Id id : program_.running_order()) {
    const Program::Node& node = program_.node(id);
    const Id first_new = program_.node_count();
    const auto results = node.state == Program::State::live ? decompose(id) : std::nullopt;
    if (!results) {
      continue;
    }

    for (size_t output = 0; output < results->size(); ++output) {
      program_.replace(node.outputs[output], (*results)[output]);
    }
    program_.retire(id);

    std::vector<Id> candidates = program_.nodes_from(first_new);
    for (const Id input : node.inputs) {
      candidates.push_back(input == Program::kNone ? Program::kNone
                                                   : program_.value(input).producer);
    }
    program_.sweep(std::move(candidates));
  }
}

}  // namespace tenon::detail
