#include "compile/lowering.hpp"

#include <algorithm>
#include <unordered_map>

#include "compile/fitter.hpp"
#include "device/runtime_state.hpp"

namespace tenon::detail {
namespace {

class Lowering {
 public:
  using Id = Schedule::Id;
  using Node = Program::Node;
  using Step = Schedule::Step;
  using Choices = std::span<const Implementation* const>;
  static constexpr Id kNone = Schedule::kNone;

  Lowering(Program& program, Folder& folder, const Cancellation& cancellation, Schedule& schedule)
      : program_(program),
        folder_(folder),
        schedule_(schedule),
        fitter_(schedule, cancellation),
        operand_of_(program.value_count(), kNone) {}

  void add_inputs(std::span<const Program::Id> inputs, std::span<const Growth> growths) {
    std::vector<int32_t> row_axes(inputs.size(), -1);
    for (const Growth& growth : growths) {
      row_axes[growth.input] = growth.axis;
      growths_.emplace(growth.node, growth);
    }
    for (size_t input = 0; input < inputs.size(); ++input) {
      schedule_.inputs.push_back(hold(inputs[input], row_axes[input]));
    }
  }

  Id operand_for(Program::Id id) {
    if (id == Program::kNone || operand_of_[id] != kNone) {
      return id == Program::kNone ? kNone : operand_of_[id];
    }

    Id part = type_of(id);
    if (program_.value(id).sizes) {
      part = fitter_.sizes(program_.fact(id));
    } else if (!program_.value(id).is_placeholder) {
      part = fitter_.constant(*schedule_.constants.emplace_back(folder_.elements(id)));
    }
    return operand_of_[id] = add_operand({.part = part});
  }

  /// The operand with its elements, where it is a weight's stand-in.
  Id resident(Id operand) {
    return operand == kNone ? kNone : with_part(operand, fitter_.resident(part_of(operand)));
  }

  void lower(const Unit& unit) {
    const Node& last = program_.node(unit.back());
    if (unit.size() > 1 && guarded(last, [&] { return !is_void(last) && try_group(unit); })) {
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

  Id type_of(Program::Id value) { return fitter_.type(program_.type(value)); }

  [[nodiscard]] Id part_of(Id operand) const {
    return operand == kNone ? kNone : schedule_.operands[operand].part;
  }

  [[nodiscard]] TensorState& tensor(Id operand) const { return fitter_.tensor(part_of(operand)); }

  Id add_operand(Schedule::Operand operand) {
    const auto id = static_cast<Id>(schedule_.operands.size());
    if (operand.buffer != kNone) {
      schedule_.buffers[operand.buffer].operands.push_back(id);
    }
    schedule_.operands.push_back(operand);
    return id;
  }

  /// The operand if it has this part, and otherwise a constant that has.
  Id with_part(Id operand, Id part) {
    return part == part_of(operand) ? operand : add_operand({.part = part});
  }

  /// Gives the operand that is all of it.
  Id add_buffer(Schedule::Buffer::Kind kind, Id type) {
    schedule_.buffers.push_back({.kind = kind, .part = type});
    return add_operand({.part = type,
                        .buffer = static_cast<Id>(schedule_.buffers.size() - 1),
                        .type = type,
                        .is_as_large = true});
  }

  /// An operand whose tensor arrives in the run: as a growing one if it has a `row_axis`.
  Id hold(Program::Id value, int32_t row_axis) {
    const Id type = type_of(value);
    const Id operand = add_buffer(Schedule::Buffer::Kind::held, type);
    if (row_axis >= 0) {
      schedule_.buffers.back().row_axis = row_axis;
      schedule_.operands[operand].part = fitter_.growing(type, row_axis);
    }
    return operand_of_[value] = schedule_.buffers.back().whole = operand;
  }

  /// A constant as memory that does not count as one. A view of it that differs from shape to shape
  /// is then copied or packed in the arena, and not once more for each plan that is kept.
  Id as_buffer(Id constant, Id type) {
    const Id elements = fitter_.resident(part_of(constant));
    schedule_.buffers.push_back({.kind = Schedule::Buffer::Kind::constant, .part = elements});
    return add_operand({.part = fitter_.layout(elements),
                        .buffer = static_cast<Id>(schedule_.buffers.size() - 1),
                        .type = type});
  }

  /// The operand as a kernel reads it: on the schedule's device, and dense if that is asked for.
  Id readable(Id operand, bool dense, int32_t source) {
    const Id buffer = schedule_.operands[operand].buffer;
    if (buffer == kNone) {
      return with_part(operand, fitter_.placed(part_of(operand), schedule_.device, dense));
    }

    schedule_.buffers[buffer].is_placed = true;
    if (!dense || tensor(operand).is_dense()) {
      return operand;
    }
    const auto [copy, is_new] = dense_copies_.try_emplace(operand);
    if (is_new) {
      copy->second = add_buffer(Schedule::Buffer::Kind::arena, schedule_.operands[operand].type);
      schedule_.steps.push_back({.kind = Step::Kind::copy,
                                 .source = source,
                                 .inputs = {operand},
                                 .outputs = {copy->second}});
    }
    return copy->second;
  }

  /// Each input as its slot asks for it.
  std::vector<Id> inputs_for(const Node& node, bool dense) {
    std::vector<Id> inputs;
    for (size_t index = 0; index < node.inputs.size(); ++index) {
      const Slot& slot = node.op->input_slot(index);
      Id operand = operand_for(node.inputs[index]);
      if (operand != kNone && slot.contents) {
        const Id dense_part =
            fitter_.placed(part_of(operand), schedule_.device.runtime().host(), true);
        operand = with_part(operand, fitter_.resident(dense_part));
      } else if (operand != kNone && !slot.shape_only) {
        operand = readable(operand, dense, node.source);
      }
      inputs.push_back(operand);
    }
    return inputs;
  }

  Fitter::Call call_for(const Node& node, std::span<const Id> inputs) {
    Fitter::Call call{.op = node.op, .attributes = node.attributes, .inputs = {}, .outputs = {}};
    for (const Id input : inputs) {
      call.inputs.push_back(part_of(input));
    }
    for (const Program::Id output : node.outputs) {
      call.outputs.push_back(type_of(output));
    }
    return call;
  }

  bool is_void(const Node& node) {
    return !runs_for_empty_outputs(*node.op, node.attributes->slots()) &&
           std::ranges::all_of(node.outputs, [this](Program::Id output) {
             return is_empty(fitter_.tensor(type_of(output)));
           });
  }

  bool try_statically(Program::Id id) {
    const Node& node = program_.node(id);
    if (schedule_.mode == Mode::eager || !program_.is_static(node)) {
      return false;
    }
    if (is_void(node)) {
      // Folding an input may fail, as computing it eagerly would.
      std::ranges::for_each(node.inputs, [this](Program::Id input) { operand_for(input); });
      for (const Program::Id output : node.outputs) {
        operand_of_[output] = add_operand({.part = type_of(output)});
      }
      return true;
    }
    if (const auto growth = growths_.find(id); growth != growths_.end()) {
      add_append(node, growth->second);
      return true;
    }
    if (node.op->schema.has_view && (try_view(node, false) || try_view(node, true))) {
      return true;
    }
    return (!node.op->schema.on_host || schedule_.device.is_host()) && try_kernels(id);
  }

  /// The result is a longer view of the state's own memory.
  void add_append(const Node& node, const Growth& growth) {
    Step step{.kind = Step::Kind::append,
              .source = node.source,
              .ops = {node.op},
              .inputs = inputs_for(node, false)};
    for (Id& input : step.inputs) {
      input = resident(input);
    }

    const Id type = type_of(node.outputs[0]);
    const Id grown = add_operand({.part = fitter_.growing(type, growth.axis),
                                  .buffer = schedule_.operands[step.inputs[0]].buffer,
                                  .type = type});
    step.outputs = {operand_of_[node.outputs[0]] = grown};
    schedule_.rooms.push_back({.input = growth.input, .axis = growth.axis, .grown = grown});
    schedule_.steps.push_back(std::move(step));
  }

  bool try_view(const Node& node, bool of_dense_copy) {
    std::vector<Id> inputs = inputs_for(node, false);
    inputs[0] = readable(inputs[0], of_dense_copy, node.source);
    if (schedule_.operands[inputs[0]].buffer == kNone && !fitter_.varies(part_of(inputs[0])) &&
        fitter_.varies(call_for(node, inputs))) {
      inputs[0] = as_buffer(inputs[0], type_of(node.inputs[0]));
    }
    const Schedule::Operand source = schedule_.operands[inputs[0]];
    const Fitter::Call call = call_for(node, inputs);
    const std::optional<Id> first = fitter_.views(call, source.buffer == kNone);

    for (Id index = 0; first && index < std::ssize(node.outputs); ++index) {
      const Id view = *first + index;
      operand_of_[node.outputs[index]] = add_operand(
          {.part = view,
           .buffer = source.buffer,
           .type = call.outputs[index],
           .is_as_large = source.is_as_large &&
                          bytes_of(fitter_.tensor(view)) == bytes_of(fitter_.tensor(source.part))});
    }
    return first.has_value();
  }

  /// Kernels that follow each other and take the same operands are tried as one.
  bool try_kernels(Program::Id id) {
    const Node& node = program_.node(id);
    const SmallVector<const Implementation*> choices = program_.choices(node, schedule_.device);
    const auto takes_strides = [](const Implementation* choice) {
      return (choice->kernel.flags & TENON_KERNEL_STRIDED) != 0;
    };

    for (Choices rest = span_of(choices); !rest.empty();) {
      const Implementation* first = rest.front();
      const auto is_alike = [&](const Implementation* next) {
        return !first->is_body && !next->is_body && takes_strides(next) == takes_strides(first);
      };
      const Choices alike(rest.begin(), std::ranges::find_if_not(rest.subspan(1), is_alike));
      if (first->is_body ? try_group({id}, first) : try_alike(node, alike, takes_strides(first))) {
        return true;
      }
      rest = rest.subspan(alike.size());
    }
    return false;
  }

  bool try_alike(const Node& node, Choices kernels, bool takes_strides) {
    Step step{.kind = Step::Kind::kernel, .source = node.source, .ops = {node.op}};
    step.inputs = inputs_for(node, !takes_strides);
    return try_step(std::move(step), node, kernels);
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

    auto group = std::make_shared<Schedule::Group>();
    group->steps.reserve(unit.size());
    const Implementation* choice = nullptr;
    for (const Program::Id id : unit) {
      const Node& node = program_.node(id);
      std::vector<int32_t>& operands = group->operands.emplace_back();
      for (const Program::Id input : node.inputs) {
        operands.push_back(static_cast<int32_t>(std::ranges::find(values, input) - values.begin()));
      }

      choice = body != nullptr ? body : program_.body_of(node);
      group->steps.push_back(group_step(*node.op, *choice, node.attributes->slots(),
                                        program_.type(node.outputs[0]).dtype, operands.data()));
      group->step_pointers.push_back(&group->steps.back());
      group->attributes.push_back(node.attributes);
      step.ops.push_back(node.op);
      values.push_back(node.outputs[0]);
    }

    group->raw = {.struct_size = sizeof(TenonGroup),
                  .step_count = static_cast<int32_t>(unit.size()),
                  .steps = group->step_pointers.data()};
    step.group = std::move(group);
    return try_step(std::move(step), last, {&choice, 1});
  }

  /// Adds a step that has its inputs, unless each of the kernels declines.
  bool try_step(Step step, const Node& node, Choices choices) {
    const Fitter::Call call = call_for(node, step.inputs);
    const std::optional<Id> kernel = fitter_.kernel(call, choices, step.group);
    if (!kernel) {
      return false;
    }

    step.attributes = node.attributes;
    step.kernel = *kernel;
    for (size_t input = 0; input < step.inputs.size(); ++input) {
      if (!schedule_.parts[*kernel].kernel->has_packed(input)) {
        step.inputs[input] = resident(step.inputs[input]);
      }
    }
    for (size_t output = 0; output < node.outputs.size(); ++output) {
      step.outputs.push_back(operand_of_[node.outputs[output]] =
                                 add_buffer(Schedule::Buffer::Kind::arena, call.outputs[output]));
    }

    step.workspace = static_cast<Id>(schedule_.buffers.size());
    schedule_.buffers.push_back({.kind = Schedule::Buffer::Kind::arena, .part = *kernel});
    schedule_.steps.push_back(std::move(step));
    return true;
  }

  void add_call(const Node& node) {
    Step step{.kind = Step::Kind::call,
              .source = node.source,
              .ops = {node.op},
              .attributes = node.attributes};
    const bool passes_constants_on = only_runs_subgraphs(*node.op);
    Schedule::Captures captures;
    for (size_t index = 0; index < node.inputs.size(); ++index) {
      const Program::Id input = node.inputs[index];
      const Id operand = operand_for(input);
      const bool is_captured = passes_constants_on && operand != kNone &&
                               program_.type(input).is_constant() &&
                               !node.op->input_slot(index).contents;
      if (is_captured) {
        captures[&tensor(operand)] = program_.value(input).recipe;
      }
      step.inputs.push_back(is_captured ? operand : resident(operand));
    }
    if (!captures.empty()) {
      step.captures = std::make_shared<Schedule::Captures>(std::move(captures));
    }

    for (const Program::Id output : node.outputs) {
      step.outputs.push_back(hold(output, row_axis_of_view(node, output)));
    }
    schedule_.steps.push_back(std::move(step));
  }

  /// A view of grown state that only the run can make is taken to lie as the state does, so that
  /// later steps read it where it is. Gives -1 for any other output.
  int32_t row_axis_of_view(const Node& node, Program::Id output) {
    if (!node.op->schema.has_view) {
      return -1;
    }
    const auto growth = growths_.find(program_.value(node.inputs[0]).producer);
    const bool is_alike = is_settled(program_.type(output)) &&
                          program_.type(output).rank == program_.type(node.inputs[0]).rank;
    return growth != growths_.end() && is_alike ? growth->second.axis : -1;
  }

  Program& program_;
  Folder& folder_;
  Schedule& schedule_;
  Fitter fitter_;
  std::vector<Id> operand_of_;
  std::unordered_map<Id, Id> dense_copies_;
  std::unordered_map<Program::Id, Growth> growths_;
};

}  // namespace

void lower(Program& program, Folder& folder, std::span<const Program::Id> inputs,
           std::span<const Unit> units, std::span<const Growth> growths,
           const Cancellation& cancellation, Schedule& schedule) {
  Lowering lowering(program, folder, cancellation, schedule);
  lowering.add_inputs(inputs, growths);
  for (const Unit& unit : units) {
    cancellation.check();
    lowering.lower(unit);
  }
  for (const Program::Id output : program.node(Program::kSink).inputs) {
    schedule.outputs.push_back(lowering.resident(lowering.operand_for(output)));
  }
}

}  // namespace tenon::detail
