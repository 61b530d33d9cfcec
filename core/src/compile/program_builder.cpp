#include "compile/program_builder.hpp"

#include <algorithm>
#include <iterator>

#include "tensor/weight.hpp"

namespace tenon::detail {

std::optional<std::vector<Program::Id>> ProgramBuilder::replacements(
    TenonStatus (*callback)(TenonBuildCall*), std::string_view author) {
  const Id first_new = program_.node_count();
  std::optional<std::vector<Id>> results = run(callback, author);
  if (!results) {
    program_.discard_from(first_new);
  }
  return results;
}

std::optional<std::vector<Program::Id>> ProgramBuilder::run(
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
    if (is_settled(expected) && !is_settled(result)) {
      return std::nullopt;
    }
    if (is_settled(expected) && !std::ranges::equal(sizes_of(result), sizes_of(expected))) {
      give_up_symbols();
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

TenonValue ProgramBuilder::add_sizes(Sizes dims) {
  if (std::ranges::count(dims, TENON_DIM_UNKNOWN) > 0) {
    return 0;
  }
  return handle_of(
      assembler_.folder().add_sizes({.dtype = TENON_INT64,
                                     .rank = 1,
                                     .dims = {std::ssize(dims)},
                                     .contents = std::vector(dims.begin(), dims.end())}));
}

std::optional<bool> ProgramBuilder::assume_order(TenonDim left, TenonDim right) {
  return is_symbolic(left) || is_symbolic(right) ? assembler_.symbols().assume_order(left, right)
                                                 : TenonBuilder::assume_order(left, right);
}

const TenonTensor* ProgramBuilder::describe(TenonValue value) {
  if (value == 0 || value > static_cast<TenonValue>(program_.value_count())) {
    return nullptr;
  }
  if (symbolic_ == Symbolic::refused &&
      (program_.varies(id_of(value)) || program_.value(id_of(value)).follows_sizes)) {
    give_up_symbols();
  }
  return &program_.type(id_of(value));
}

const TenonTensor* ProgramBuilder::read(TenonValue value) {
  if (!program_.type(id_of(value)).is_constant()) {
    return nullptr;
  }
  return &state_of(readable_.emplace_back(readable(*assembler_.folder().elements(id_of(value)))));
}

std::vector<Program::Id> ProgramBuilder::shown_nodes() const {
  std::vector<Id> ids;
  std::ranges::transform(shown_, std::back_inserter(ids), &ShownNode::id);
  return ids;
}

const TenonNode* ProgramBuilder::show(Id id) {
  const Program::Node& node = program_.node(id);
  ShownNode& shown = shown_.emplace_front();
  shown.id = id;
  std::ranges::transform(node.inputs, std::back_inserter(shown.inputs), handle_of);
  std::ranges::transform(node.outputs, std::back_inserter(shown.outputs), handle_of);
  shown.raw =
      show_node(*node.op, node.attributes->slots(), span_of(shown.inputs), span_of(shown.outputs));
  return &shown.raw;
}

const Program::Value& ProgramBuilder::value_of(TenonValue handle) {
  if (handle == 0 || handle > static_cast<TenonValue>(program_.value_count())) {
    require(handle);
  }
  return program_.value(id_of(handle));
}

const TenonNode* ProgramBuilder::producer(TenonValue value) {
  // A node that the run has yet to check stays out of sight, so that no rewrite can absorb it.
  const Id id = value_of(value).producer;
  return id == Program::kNone || program_.node(id).must_run ? nullptr : show(id);
}

int ProgramBuilder::use_count(TenonValue value) {
  return static_cast<int>(value_of(value).uses.size());
}

const TenonNode* ProgramBuilder::consumer(TenonValue value, int use) {
  if (use < 0 || use >= use_count(value)) {
    blame_plugin("it asks for use {} of a value that has {}", use, use_count(value));
  }
  const Id id = value_of(value).uses[use].node;
  return id == Program::kSink ? nullptr : show(id);
}

}  // namespace tenon::detail
