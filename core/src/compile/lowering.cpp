#include "compile/lowering.hpp"

#include <algorithm>
#include <unordered_map>

#include "call/view.hpp"
#include "tensor/transfer.hpp"

namespace tenon::detail {
namespace {

class Lowering {
 public:
  using Id = Plan::Id;
  using Node = Program::Node;
  using Step = Plan::Step;

  Lowering(Program& program, Folder& folder, const Cancellation* cancellation, Plan& plan)
      : program_(program),
        folder_(folder),
        cancellation_(cancellation),
        plan_(plan),
        operand_of_(program.value_count(), Plan::kNone) {}

  /// An operand whose tensor arrives in the run.
  Id hold(Program::Id value) {
    const Id operand = add_buffer(Plan::Buffer::Kind::held, program_.type(value));
    return operand_of_[value] = plan_.buffers.back().whole = operand;
  }

  Id operand_for(Program::Id value) {
    if (value == Program::kNone || operand_of_[value] != Plan::kNone) {
      return value == Program::kNone ? Plan::kNone : operand_of_[value];
    }
    if (program_.value(value).is_placeholder) {
      return operand_of_[value] = add_operand({.tensor = program_.value(value).type});
    }
    const Tensor& constant = *plan_.constants.emplace_back(folder_.elements(value));
    return operand_of_[value] = add_operand({.tensor = constant});
  }

  void lower(const Unit& unit) {
    const Node& last = program_.node(unit.back());
    if (unit.size() > 1 && !is_void(last) && guarded(last, [&] { return try_group(unit); })) {
      return;
    }
    for (const Program::Id id : unit) {
      const Node& node = program_.node(id);
      if (!guarded(node, [&] { return try_statically(id); })) {
        add_call(node);
      }
    }
  }

 private:
  template <typename Attempt>
  bool guarded(const Node& node, const Attempt& attempt) {
    try {
      return attempt();
    } catch (...) {
      rethrow_at(program_.site_of(node));
    }
  }

  [[nodiscard]] TensorState& tensor(Id operand) const {
    return state_of(plan_.operands[operand].tensor);
  }

  Id add_operand(Plan::Operand operand) {
    const auto id = static_cast<Id>(plan_.operands.size());
    if (operand.buffer != Plan::kNone) {
      plan_.buffers[operand.buffer].operands.push_back(id);
    }
    plan_.operands.push_back(std::move(operand));
    return id;
  }

  /// Gives the operand that is all of it.
  Id add_buffer(Plan::Buffer::Kind kind, const TenonTensor& type) {
    plan_.buffers.push_back({.kind = kind, .bytes = is_concrete(type) ? bytes_of(type) : 0});
    return add_operand({.tensor = make_shell(plan_.device, type),
                        .buffer = static_cast<Id>(plan_.buffers.size() - 1)});
  }

  /// The operand as a kernel reads it: on the plan's device, and dense if that is asked for.
  Id readable(Id operand, bool dense, int32_t source) {
    const Id buffer = plan_.operands[operand].buffer;
    if (buffer == Plan::kNone) {
      Tensor moved = placed(tensor(operand), plan_.device, dense);
      return moved.is(plan_.operands[operand].tensor)
                 ? operand
                 : add_operand({.tensor = as_constant(std::move(moved))});
    }

    plan_.buffers[buffer].is_placed = true;
    if (!dense || tensor(operand).is_dense()) {
      return operand;
    }
    const auto [copy, is_new] = dense_copies_.try_emplace(operand);
    if (is_new) {
      copy->second = add_buffer(Plan::Buffer::Kind::arena, tensor(operand));
      plan_.steps.push_back({.kind = Step::Kind::copy,
                             .source = source,
                             .inputs = {operand},
                             .outputs = {copy->second}});
    }
    return copy->second;
  }

  /// Each input as its slot asks for it.
  std::vector<Id> inputs_for(const Node& node, bool is_kernel, bool dense) {
    std::vector<Id> inputs;
    for (size_t index = 0; index < node.inputs.size(); ++index) {
      const Slot& slot = node.op->input_slot(index);
      Id operand = operand_for(node.inputs[index]);
      if (operand != Plan::kNone && slot.contents && !tensor(operand).is_dense()) {
        operand = add_operand({.tensor = on_host(tensor(operand))});
      } else if (operand != Plan::kNone && !slot.contents && !slot.shape_only && is_kernel) {
        operand = readable(operand, dense, node.source);
      }
      inputs.push_back(operand);
    }
    return inputs;
  }

  /// Calls `hook` with the operands of a call, whose outputs are the tensors in `outputs`.
  template <typename Hook>
  auto with_operands(AttributeSlots attributes, std::span<const Id> inputs,
                     std::span<const Tensor> outputs, const Hook& hook) {
    SmallVector<const TenonTensor*> input_states;
    for (const Id input : inputs) {
      input_states.push_back(input == Plan::kNone ? nullptr : &tensor(input));
    }
    SmallVector<TenonTensor*> output_states;
    for (const Tensor& output : outputs) {
      output_states.push_back(&state_of(output));
    }
    return hook(make_operands(attributes, span_of(input_states), span_of(output_states)));
  }

  [[nodiscard]] std::vector<Tensor> output_shells(const Node& node) const {
    std::vector<Tensor> shells;
    shells.reserve(node.outputs.size());
    for (const Program::Id output : node.outputs) {
      shells.push_back(make_shell(plan_.device, program_.type(output)));
    }
    return shells;
  }

  [[nodiscard]] bool is_void(const Node& node) const {
    return !node.op->schema.side_effects &&
           std::ranges::all_of(node.outputs, [this](Program::Id output) {
             return is_empty(program_.type(output));
           });
  }

  /// Whether all that a hook or `prepare` may read is known before the run.
  [[nodiscard]] bool is_static(const Node& node) const {
    for (size_t index = 0; index < node.inputs.size(); ++index) {
      const Program::Id input = node.inputs[index];
      if (input != Program::kNone && node.op->input_slot(index).contents &&
          !program_.type(input).is_constant()) {
        return false;
      }
    }
    return plan_.mode != Mode::eager && program_.is_concrete(node);
  }

  bool try_statically(Program::Id id) {
    const Node& node = program_.node(id);
    if (!is_static(node)) {
      return false;
    }
    if (is_void(node)) {
      for (const Program::Id output : node.outputs) {
        const TenonTensor& type = program_.type(output);
        operand_of_[output] =
            add_operand({.tensor = make_tensor(plan_.device, dtype_of(type), sizes_of(type))});
      }
      return true;
    }
    if (node.op->schema.has_view && try_view(node)) {
      return true;
    }
    return (!node.op->schema.on_host || plan_.device.is_host()) && try_kernels(id);
  }

  bool try_view(const Node& node) {
    std::vector<Id> inputs = inputs_for(node, false, false);
    const std::vector<Tensor> views = output_shells(node);
    const auto ask = [&] {
      return with_operands(node.attributes->slots(), inputs, views, [&](const TenonOperands& call) {
        return run_view_hook(*node.op, call);
      });
    };

    auto offsets = ask();
    if (!offsets && !tensor(inputs[0]).is_dense()) {
      inputs[0] = readable(inputs[0], true, node.source);
      offsets = ask();
    }
    if (!offsets) {
      return false;
    }

    const Plan::Operand source = plan_.operands[readable(inputs[0], false, node.source)];
    for (size_t index = 0; index < views.size(); ++index) {
      const int64_t offset = (*offsets)[index];
      operand_of_[node.outputs[index]] =
          add_operand(source.buffer == Plan::kNone
                          ? Plan::Operand{.tensor = make_view(state_of(source.tensor),
                                                              state_of(views[index]), offset)}
                          : Plan::Operand{.tensor = views[index],
                                          .buffer = source.buffer,
                                          .byte_offset = source.byte_offset + offset});
    }
    return true;
  }

  bool try_kernels(Program::Id id) {
    const Node& node = program_.node(id);
    const auto [key, revision] =
        with_operands(node.attributes->slots(), inputs_for(node, false, false), output_shells(node),
                      [&](const TenonOperands& call) {
                        return std::pair(node.op->key_dtype(call), node.op->revision_of(call));
                      });

    return std::ranges::any_of(node.op->choices().by_dtype[key], [&](const Implementation* choice) {
      if (!serves(*choice, plan_.device.kind(), revision)) {
        return false;
      }
      if (choice->is_body) {
        return try_group({id}, choice);
      }

      Step step{.kind = Step::Kind::kernel, .source = node.source, .ops = {node.op}};
      step.kernel = std::make_unique<Kernel>(*choice, plan_.device, nullptr);
      step.inputs = inputs_for(node, true, !step.kernel->takes_strides());
      return try_step(std::move(step), node);
    });
  }

  /// `body` is that of a lone node; null takes each node's first choice.
  bool try_group(const Unit& unit, const Implementation* body = nullptr) {
    const Node& last = program_.node(unit.back());
    Step step{.kind = Step::Kind::kernel, .source = last.source};
    std::vector<Program::Id> values;
    for (const Program::Id id : unit) {
      for (const Program::Id input : program_.node(id).inputs) {
        if (std::ranges::count(values, input) == 0 &&
            std::ranges::count(unit, program_.value(input).producer) == 0) {
          values.push_back(input);
          step.inputs.push_back(readable(operand_for(input), false, last.source));
        }
      }
    }

    Plan::Group& group = *(step.group = std::make_unique<Plan::Group>());
    group.steps.reserve(unit.size());
    const Implementation* choice = nullptr;
    for (const Program::Id id : unit) {
      const Node& node = program_.node(id);
      std::vector<int32_t>& operands = group.operands.emplace_back();
      for (const Program::Id input : node.inputs) {
        operands.push_back(static_cast<int32_t>(std::ranges::find(values, input) - values.begin()));
      }

      choice = body != nullptr ? body : program_.first_choice(node, plan_.device);
      group.steps.push_back(group_step(*node.op, *choice, node.attributes->slots(),
                                       program_.type(node.outputs[0]).dtype, operands.data()));
      group.step_pointers.push_back(&group.steps.back());
      group.attributes.push_back(node.attributes);
      step.ops.push_back(node.op);
      values.push_back(node.outputs[0]);
    }

    group.raw = {.struct_size = sizeof(TenonGroup),
                 .step_count = static_cast<int32_t>(unit.size()),
                 .steps = group.step_pointers.data()};
    step.kernel = std::make_unique<Kernel>(*choice, plan_.device, &group.raw);
    return try_step(std::move(step), last);
  }

  /// Adds a step that has its kernel and inputs, unless the kernel declines.
  bool try_step(Step step, const Node& node) {
    step.attributes = node.attributes;
    if (!with_operands(node.attributes->slots(), step.inputs, output_shells(node),
                       [&](const TenonOperands& call) {
                         return step.kernel->prepare(call, TENON_CALL_PLANNED, cancellation_);
                       })) {
      return false;
    }

    for (const Program::Id output : node.outputs) {
      step.outputs.push_back(operand_of_[output] =
                                 add_buffer(Plan::Buffer::Kind::arena, program_.type(output)));
    }
    if (step.kernel->workspace_bytes() > 0) {
      step.workspace = static_cast<Id>(plan_.buffers.size());
      plan_.buffers.push_back(
          {.kind = Plan::Buffer::Kind::arena, .bytes = step.kernel->workspace_bytes()});
    }
    plan_.steps.push_back(std::move(step));
    return true;
  }

  void add_call(const Node& node) {
    Step step{.kind = Step::Kind::call,
              .source = node.source,
              .ops = {node.op},
              .attributes = node.attributes};
    for (const Program::Id input : node.inputs) {
      step.inputs.push_back(operand_for(input));
    }
    for (const Program::Id output : node.outputs) {
      step.outputs.push_back(hold(output));
    }
    plan_.steps.push_back(std::move(step));
  }

  Program& program_;
  Folder& folder_;
  const Cancellation* cancellation_;
  Plan& plan_;
  std::vector<Id> operand_of_;
  std::unordered_map<Id, Id> dense_copies_;
};

}  // namespace

void lower(Program& program, Folder& folder, std::span<const Program::Id> inputs,
           std::span<const Unit> units, const Cancellation* cancellation, Plan& plan) {
  Lowering lowering(program, folder, cancellation, plan);
  for (const Program::Id input : inputs) {
    plan.inputs.push_back(lowering.hold(input));
  }
  for (const Unit& unit : units) {
    lowering.lower(unit);
  }
  for (const Program::Id output : program.node(Program::kSink).inputs) {
    plan.outputs.push_back(lowering.operand_for(output));
  }
}

}  // namespace tenon::detail
