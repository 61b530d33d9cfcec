#include "compile/program_builder.hpp"

#include <algorithm>
#include <iterator>

#include "tensor/transfer.hpp"

namespace tenon::detail {

std::optional<std::vector<Program::Id>> ProgramBuilder::replacements(
    TenonStatus (*callback)(TenonBuildCall*), std::string_view author) {
  const Program::Node& node = program_.node(node_);
  SmallVector<TenonValue> results(node.outputs.size(), 0);
  TenonBuildCall call = make_call(*show(node_), span_of(results), false);
  if (!context.succeeded(callback(&call))) {
    return std::nullopt;
  }

  std::vector<Id> values;
  for (size_t index = 0; index < results.size(); ++index) {
    const TenonTensor& result = require(results[index]);
    const TenonTensor& expected = program_.type(node.outputs[index]);
    if (!fits(result, expected) || program_.value(id_of(results[index])).is_placeholder) {
      blame_plugin("{} gives {} for output '{}', but its hooks give {}", author, type_text(result),
                   node.op->output_slot(index).name, type_text(expected));
    }

    // Later nodes may rely on the shape, so one that is less well known will not do.
    if (is_concrete(expected) && !is_concrete(result)) {
      return std::nullopt;
    }
    values.push_back(id_of(results[index]));
  }
  return values == node.outputs ? std::nullopt : std::optional(std::move(values));
}

void ProgramBuilder::add_node(const NodeRequest& node, std::span<TenonValue> outputs) {
  Program::Node call{
      .op = &node.op, .attributes = node.kept_attributes(), .source = program_.node(node_).source};
  std::ranges::transform(node.inputs, std::back_inserter(call.inputs), id_of);
  std::ranges::transform(assembler_.add(std::move(call), outputs.size()), outputs.begin(),
                         handle_of);
}

TenonValue ProgramBuilder::add_constant(Tensor tensor) {
  return handle_of(assembler_.folder().add_constant(std::move(tensor)));
}

const TenonTensor* ProgramBuilder::describe(TenonValue value) {
  const bool exists = value != 0 && value <= static_cast<TenonValue>(program_.value_count());
  return exists ? &program_.type(id_of(value)) : nullptr;
}

const TenonTensor* ProgramBuilder::read(TenonValue value) {
  if (!program_.type(id_of(value)).is_constant()) {
    return nullptr;
  }

  // A dense copy made here must not stay with the constant, as one that a kernel reads does.
  TensorState& elements = state_of(*assembler_.folder().elements(id_of(value)));
  return elements.is_dense()
             ? &elements
             : &state_of(readable_.emplace_back(copy_on(elements, *elements.device)));
}

const TenonNode* ProgramBuilder::show(Id id) {
  if (id == Program::kNone || id == Program::kSink ||
      program_.node(id).state != Program::State::live) {
    return nullptr;
  }

  const Program::Node& node = program_.node(id);
  ShownNode& shown = shown_.emplace_front();
  std::ranges::transform(node.inputs, std::back_inserter(shown.inputs), handle_of);
  std::ranges::transform(node.outputs, std::back_inserter(shown.outputs), handle_of);
  shown.raw =
      show_node(*node.op, node.attributes->slots(), span_of(shown.inputs), span_of(shown.outputs));
  return &shown.raw;
}

const TenonNode* ProgramBuilder::producer(TenonValue value) {
  require(value);
  return show(program_.value(id_of(value)).producer);
}

int ProgramBuilder::use_count(TenonValue value) {
  require(value);
  return static_cast<int>(program_.value(id_of(value)).uses.size());
}

const TenonNode* ProgramBuilder::consumer(TenonValue value, int use) {
  if (use < 0 || use >= use_count(value)) {
    blame_plugin("it asks for use {} of a value that has {}", use, use_count(value));
  }
  return show(program_.value(id_of(value)).uses[use].node);
}

}  // namespace tenon::detail
