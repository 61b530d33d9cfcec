#include "compile/folder.hpp"

#include <algorithm>
#include <utility>

#include "call/kernel.hpp"
#include "call/view.hpp"
#include "tensor/weight.hpp"

namespace tenon::detail {
namespace {

/// A constant up to this size is known by its elements, so that equal ones merge.
constexpr int64_t kComparedBytes = 512;

/// A folded result may be this large, or as large as its inputs widened from 8 bits to 32.
constexpr int64_t kFreelyFoldedBytes = int64_t{1} << 20;
constexpr int64_t kMostGrowth = 4;

}  // namespace

Folder::Id Folder::add_once(Program::Value value) {
  const auto [entry, is_new] = by_recipe_.try_emplace(value.recipe, program_.value_count());
  return is_new ? program_.add_value(std::move(value)) : entry->second;
}

Folder::Id Folder::add_constant(Tensor tensor) {
  // A graph's own constants outlive all that is folded from them, so addresses tell them apart.
  const bool is_small = bytes_of(state_of(tensor)) <= kComparedBytes;
  if (is_small) {
    tensor = readable(tensor);
  }
  const TensorState& state = state_of(tensor);
  const bool is_shared = is_small || state.is_constant();
  Program::Value value{
      .type = as_constant(make_shell(*state.device, state)),
      .recipe = is_shared && !is_small ? Digest().add_address(&state) : digest_of_elements(state)};

  value.elements = is_shared ? std::make_shared<const Tensor>(as_constant(std::move(tensor)))
                             : cache_.add(value.recipe, as_weight(as_constant(std::move(tensor))));
  return add_once(std::move(value));
}

Folder::Id Folder::add_placeholder(const TenonTensor& type) {
  return add_once({.type = make_shell(*setting_.device, type),
                   .is_placeholder = true,
                   .recipe = digest_of_type(type).add_text("placeholder")});
}

Folder::Id Folder::add_sizes(const Fact& fact) {
  if (fact.contents && !has_symbols(fact)) {
    return add_constant(make_integers(*setting_.device, static_cast<DType>(fact.dtype),
                                      span_of(fact.dims), *fact.contents));
  }
  return add_once({.type = make_shell(*setting_.device, fact.header()),
                   .recipe = digest_of(fact).add_text("sizes"),
                   .sizes = fact.contents});
}

bool Folder::accepts(const Program::Node& node, std::span<const Tensor> output_types) const {
  const Schema& schema = node.op->schema;
  if (mode_ == Mode::eager || has_side_effects(*node.op, node.attributes->slots())) {
    return false;
  }

  double input_bytes = 0;
  for (const Id input : node.inputs) {
    if (input == Program::kNone ||
        (program_.value(input).is_placeholder && !program_.varies(input))) {
      continue;
    }
    if (!program_.type(input).is_constant()) {
      return false;
    }
    input_bytes += static_cast<double>(bytes_of(program_.type(input)));
  }
  if (schema.has_view) {
    return true;
  }

  // The graph mode only works out what other calls' shapes depend on.
  const auto is_worth_keeping = [&](const TenonTensor* output) {
    if (mode_ == Mode::graph || !is_concrete(*output)) {
      return mode_ == Mode::compiled || is_small_integers(*output);
    }
    return static_cast<double>(bytes_of(*output)) <=
           std::max<double>(kFreelyFoldedBytes, kMostGrowth * input_bytes);
  };

  const SmallVector<const TenonTensor*> inputs = program_.types(node.inputs);
  SmallVector<TenonTensor*> outputs;
  for (const Tensor& output : output_types) {
    outputs.push_back(&state_of(output));
  }
  const TenonOperands operands =
      make_operands(node.attributes->slots(), span_of(inputs), span_of(outputs));
  return std::ranges::all_of(outputs, is_worth_keeping) &&
         (schema.has_decomposition || !choices_for(*node.op, operands, *setting_.device).empty());
}

std::vector<Folder::Id> Folder::fold(Program::Node node, std::vector<Tensor> output_types) {
  Digest call = digest_of(node.attributes->slots()).add_address(node.op).add(output_types.size());
  for (const Id input : node.inputs) {
    call.add(input == Program::kNone ? Digest() : program_.value(input).recipe);
  }
  if (const auto twin = by_recipe_.find(Digest(call).add(0)); twin != by_recipe_.end()) {
    return program_.node(program_.value(twin->second).producer).outputs;
  }

  node.state = Program::State::folded;
  const Program::Node& folded =
      program_.node(program_.add_node(std::move(node), std::move(output_types)));
  for (size_t index = 0; index < folded.outputs.size(); ++index) {
    Program::Value& output = program_.value(folded.outputs[index]);
    output.recipe = Digest(call).add(index);
    by_recipe_[output.recipe] = folded.outputs[index];
  }

  for (const Id output : folded.outputs) {
    Tensor& type = program_.value(output).type;
    if (!is_concrete(state_of(type))) {
      type = make_shell(*setting_.device, state_of(*elements(output)));
    }
    as_constant(type);
  }
  return folded.outputs;
}

void Folder::check_unneeded(std::span<const Id> values) {
  std::vector<bool> is_needed(program_.value_count());
  for (Id id = program_.value_count() - 1; id >= 0; --id) {
    const Program::Value& value = program_.value(id);
    if (value.producer == Program::kNone ||
        program_.node(value.producer).state != Program::State::folded) {
      is_needed[id] = true;
      continue;
    }

    const Program::Node& producer = program_.node(value.producer);
    is_needed[id] = is_needed[id] || !value.uses.empty() || producer.is_replaced;
    for (const Id input : producer.inputs) {
      if (is_needed[id] && input != Program::kNone) {
        is_needed[input] = true;
      }
    }
  }

  for (const Id value : values) {
    if (value != Program::kNone && !is_needed[value]) {
      static_cast<void>(elements(value));
    }
  }
}

const std::shared_ptr<const Tensor>& Folder::elements(Id constant) {
  for (std::vector<Id> pending = {constant}; !pending.empty();) {
    Program::Value& value = program_.value(pending.back());
    if (value.elements == nullptr) {
      value.elements = cache_.find(value.recipe);
    }
    if (value.elements != nullptr) {
      pending.pop_back();
      continue;
    }

    const Program::Node& node = program_.node(value.producer);
    const size_t waiting = pending.size();
    for (const Id input : node.inputs) {
      if (input != Program::kNone && !program_.value(input).is_placeholder &&
          program_.value(input).elements == nullptr) {
        pending.push_back(input);
      }
    }
    if (pending.size() == waiting) {
      compute(node);
    }
  }
  return program_.value(constant).elements;
}

std::vector<Tensor> Folder::results_of(const Program::Node& node) const {
  std::vector<Tensor> tensors;
  SmallVector<const TenonTensor*> inputs = program_.types(node.inputs);
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (inputs[index] != nullptr && !program_.value(node.inputs[index]).is_placeholder) {
      const Tensor& input = *program_.value(node.inputs[index]).elements;
      inputs[index] = &state_of(
          tensors.emplace_back(node.op->input_slot(index).contents ? readable(input) : input));
    }
  }

  // A view of a weight is a stand-in too, so it leaves the elements where they are.
  const SmallVector<const TenonTensor*> types = program_.types(node.outputs);
  if (node.op->schema.has_view && state_of(*inputs[0]).is_stand_in() && program_.is_static(node)) {
    std::vector<Tensor> views;
    for (const auto& [layout, offset] :
         lay_out_views(*node.op, node.attributes->slots(), span_of(inputs), span_of(types))) {
      views.push_back(make_view(state_of(*inputs[0]), state_of(layout), offset));
    }
    if (!views.empty()) {
      return views;
    }
  }

  for (const TenonTensor*& input : inputs) {
    if (input != nullptr && state_of(*input).is_stand_in()) {
      input = &state_of(tensors.emplace_back(with_elements(share_handle(state_of(*input)))));
    }
  }
  std::vector<Tensor> results(node.outputs.size());
  dispatch({.op = *node.op,
            .attributes = node.attributes->slots(),
            .inputs = span_of(inputs),
            .setting = setting_},
           results);
  for (const Tensor& input : tensors) {
    state_of(input).drop_mapped_pages();
  }
  return results;
}

void Folder::compute(const Program::Node& node) {
  std::vector<Tensor> results;
  try {
    results = results_of(node);
  } catch (...) {
    rethrow_at(program_.site_of(node));
  }

  for (size_t index = 0; index < results.size(); ++index) {
    Program::Value& output = program_.value(node.outputs[index]);
    Tensor result = as_constant(std::move(results[index]));
    if (output.elements == nullptr) {
      output.elements = bytes_of(state_of(result)) > kComparedBytes
                            ? cache_.add(output.recipe, as_weight(std::move(result)))
                            : std::make_shared<const Tensor>(std::move(result));
    }
  }
}

}  // namespace tenon::detail
