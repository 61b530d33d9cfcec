#include "execute/frame.hpp"

#include <algorithm>
#include <chrono>

#include "base/strings.hpp"
#include "compile/program.hpp"
#include "execute/plan_info.hpp"
#include "tensor/growing.hpp"
#include "tensor/transfer.hpp"

namespace tenon::detail {
namespace {

/// Whether nothing else can reach a tensor's memory.
bool stands_alone(TensorState& tensor) {
  const TensorState& root = tensor.root();
  return tensor.references == 1 && root.references == 1 && !tensor.is_constant() &&
         (root.owned_bytes > 0 || root.data == root.inline_data.data());
}

void check_target(const ValueType& output, const TenonTensor& type, const Tensor& target) {
  if (!fits(state_of(target), type)) {
    reject("output {} is {}, but the tensor for it is {}", quote(output.name), type_text(type),
           type_text(state_of(target)));
  }
}

bool is_timed(const RunOptions& options) {
  return options.step_times != nullptr || options.on_step;
}

}  // namespace

Frame::Frame(const Plan& plan, Subgraphs& subgraphs)
    : plan_(plan),
      schedule_(*plan.schedule),
      subgraphs_(subgraphs),
      held_(schedule_.buffers.size()),
      may_record_(schedule_.replays) {
  headers_.reserve(schedule_.operands.size());
  for (const Schedule::Operand& operand : schedule_.operands) {
    headers_.push_back(state_of(plan.parts[operand.part].tensor));
  }
  for (Schedule::Id buffer = 0; buffer < std::ssize(schedule_.buffers); ++buffer) {
    const Schedule::Buffer& described = schedule_.buffers[buffer];
    if (described.kind == Schedule::Buffer::Kind::constant) {
      point(buffer, state_of(plan.parts[described.part].tensor).data);
    } else if (described.kind != Schedule::Buffer::Kind::arena) {
      holders_.push_back(buffer);
    }
  }
  for (const Schedule::Step& step : schedule_.steps) {
    for (const std::vector<Schedule::Id>* side : {&step.inputs, &step.outputs}) {
      for (const Schedule::Id operand : *side) {
        header_pointers_.push_back(operand == Schedule::kNone ? nullptr : &headers_[operand]);
      }
    }
  }

  // The host holds an input until the run ends, so letting go of it sooner would gain nothing.
  const auto is_input = [this](Schedule::Id buffer) {
    return buffer < std::ssize(schedule_.inputs);
  };

  bodies_.reserve(schedule_.steps.size());
  operands_.reserve(schedule_.steps.size());
  TenonTensor* const* next = header_pointers_.data();
  for (const Schedule::Step& step : schedule_.steps) {
    const TenonOperands& operands = operands_.emplace_back(make_operands(
        step.attributes == nullptr ? AttributeSlots() : step.attributes->slots(),
        Inputs(next, step.inputs.size()), Outputs(next + step.inputs.size(), step.outputs.size())));
    next += step.inputs.size() + step.outputs.size();

    KernelCall* call = nullptr;
    if (const Kernel* kernel = plan.kernel(step)) {
      call = &calls_.emplace_back(*kernel, operands, KernelCall::Phase::running, &cancellation_);
      call->flags = TENON_CALL_PLANNED;
    }
    calls_by_step_.push_back(call);

    const bool is_alone = call != nullptr && std::ranges::all_of(step.releases, is_input);
    shortcuts_.push_back(is_alone ? Shortcut{.body = add_direct_body(step), .call = call}
                                  : Shortcut());
  }
}

DirectBody* Frame::add_direct_body(const Schedule::Step& step) {
  if (step.group == nullptr || step.group->steps.size() > 1) {
    return nullptr;
  }

  SmallVector<const TenonTensor*> inputs;
  for (const int32_t input : step.group->operands[0]) {
    inputs.push_back(&headers_[step.inputs[input]]);
  }
  const TenonBodyDef& body = *step.group->steps[0].body;
  const TenonTensor& output = headers_[step.outputs[0]];
  return DirectBody::fits(schedule_.device, body, span_of(inputs), output)
             ? &bodies_.emplace_back(body, step.attributes->slots(), span_of(inputs), output)
             : nullptr;
}

// NOLINTNEXTLINE(bugprone-exception-escape): `release_recording` returns nothing.
Frame::~Frame() { forget_recording(); }

std::vector<Tensor> Frame::run(const Ports& ports, std::byte* arena, const RunOptions& options) {
  cancellation_ = options.cancellation;
  if (arena != arena_) {
    use_arena(arena);
  }
  take_inputs(ports.inputs);
  make_results(ports.inputs, ports.targets);

  profiled_ = options.on_step ? &options : nullptr;
  if (is_timed(options) || !(try_replay() || try_batches())) {
    if (cancellation_.is_possible() || is_timed(options)) {
      run_steps_watched(options);
    } else {
      run_steps();
    }
  }
  has_run_ = true;
  return collect_outputs(ports);
}

void Frame::use_arena(std::byte* arena) {
  forget_recording();
  arena_ = arena;
  for (Schedule::Id buffer = 0; buffer < std::ssize(schedule_.buffers); ++buffer) {
    if (schedule_.buffers[buffer].kind == Schedule::Buffer::Kind::arena) {
      point(buffer, arena + plan_.offsets[buffer]);
    }
  }
  for (size_t step = 0; step < schedule_.steps.size(); ++step) {
    if (KernelCall* call = calls_by_step_[step]; call != nullptr && call->workspace_bytes > 0) {
      call->workspace = arena + plan_.offsets[schedule_.steps[step].workspace];
    }
  }
}

void Frame::point(Schedule::Id buffer, void* memory) {
  for (const Schedule::Id operand : schedule_.buffers[buffer].operands) {
    headers_[operand].data = static_cast<std::byte*>(memory) + plan_.operand(operand).byte_offset;
  }
}

void Frame::hold(Schedule::Id buffer, Tensor tensor) {
  if (const int32_t axis = schedule_.buffers[buffer].row_axis; axis >= 0) {
    TensorState& state = state_of(tensor);
    if (!has_room(state, schedule_.device, axis, state.shape[axis])) {
      tensor = copy_with_room(state, schedule_.device, axis, state.shape[axis]);
    }
  } else if (schedule_.buffers[buffer].is_placed) {
    tensor = placed(state_of(tensor), schedule_.device, true);
  }
  point(buffer, state_of(tensor).data);
  held_[buffer] = std::move(tensor);
}

void Frame::take_inputs(std::span<const Tensor> inputs) {
  for (size_t index = 0; index < inputs.size(); ++index) {
    const Schedule::Id operand = schedule_.inputs[index];
    const Schedule::Id buffer = schedule_.operands[operand].buffer;
    if (schedule_.buffers[buffer].kind == Schedule::Buffer::Kind::arena) {
      copy_elements(state_of(inputs[index]), state_of(tensor_of(operand)));
    } else {
      hold(buffer, inputs[index]);
    }
  }
}

void Frame::make_results(std::span<const Tensor> inputs, std::span<const Tensor> targets) {
  for (int32_t output = 0; output < std::ssize(schedule_.outputs); ++output) {
    const Schedule::Operand& operand = schedule_.operands[schedule_.outputs[output]];
    const TensorState& type = state_of(plan_.parts[operand.part].tensor);
    const TensorState* target = targets.empty() ? nullptr : Access::state(targets[output]);
    if (target != nullptr) {
      check_target(schedule_.graph.outputs[output], type, targets[output]);
    }
    if (operand.buffer == Schedule::kNone || schedule_.buffers[operand.buffer].output != output) {
      continue;
    }

    const auto overlaps = [target](const Tensor& input) {
      return may_overlap(*target, state_of(input));
    };
    const bool is_direct = target != nullptr && target->device == &schedule_.device &&
                           target->is_dense() && std::ranges::none_of(inputs, overlaps);
    hold(operand.buffer, is_direct ? targets[output]
                                   : make_tensor(schedule_.device, dtype_of(type), sizes_of(type)));
  }

  for (const Schedule::Id id : holders_) {
    const Schedule::Buffer& buffer = schedule_.buffers[id];
    if (buffer.kind == Schedule::Buffer::Kind::result && buffer.output < 0) {
      const TenonTensor& type = headers_[buffer.whole];
      hold(id, make_tensor(schedule_.device, dtype_of(type), sizes_of(type)));
    }
  }
}

std::vector<Tensor> Frame::collect_outputs(const Ports& ports) {
  const std::span<const Tensor> targets = ports.targets;
  std::vector<Tensor> outputs;
  outputs.reserve(schedule_.outputs.size());
  for (const Schedule::Id operand : schedule_.outputs) {
    outputs.push_back(tensor_of(operand));
  }
  for (const Schedule::Id buffer : holders_) {
    held_[buffer] = {};
  }

  SmallVector<bool> is_kept(ports.kept.empty() ? 0 : outputs.size(), false);
  for (const auto [input, index] : ports.kept) {
    TensorState& output = state_of(outputs[index]);
    is_kept[index] = is_kept[index] || stands_alone(output) ||
                     &output.root() == &state_of(ports.inputs[input]).root();
  }

  // All are made their own first, as a target may be the input that another output is a view of.
  for (size_t index = 0; index < outputs.size(); ++index) {
    TensorState& output = state_of(outputs[index]);
    const bool is_written = !targets.empty() && outputs[index].is(targets[index]);
    const bool is_own =
        (!is_kept.empty() && is_kept[index]) || (output.is_dense() && stands_alone(output));
    if (!is_written && (output.device != &schedule_.device || !is_own)) {
      outputs[index] = copy_on(output, schedule_.device);
    }
  }
  for (size_t index = 0; index < targets.size(); ++index) {
    if (targets[index] && !outputs[index].is(targets[index])) {
      check_target(schedule_.graph.outputs[index], state_of(outputs[index]), targets[index]);
      assign(state_of(outputs[index]), state_of(targets[index]));
      outputs[index] = targets[index];
    }
  }
  return outputs;
}

Tensor Frame::tensor_of(Schedule::Id id) const {
  const Schedule::Operand& operand = schedule_.operands[id];
  if (operand.buffer == Schedule::kNone) {
    return plan_.operand(id).tensor;
  }
  if (const Tensor& whole = held_[operand.buffer]) {
    return schedule_.buffers[operand.buffer].whole == id
               ? whole
               : make_view(state_of(whole), headers_[id], plan_.operand(id).byte_offset);
  }

  Tensor borrowed = make_shell(schedule_.device, headers_[id]);
  state_of(borrowed).set_strides(strides_of(headers_[id]));
  state_of(borrowed).data = headers_[id].data;
  return borrowed;
}

void Frame::run_steps() {
  size_t index = 0;
  try {
    for (const auto [body, call] : shortcuts_) {
      if (body != nullptr) {
        body->run();
      } else if (call != nullptr) {
        call->run();
      } else {
        run_step(index);
      }
      ++index;
    }
  } catch (...) {
    rethrow_in_step(index);
  }
}

void Frame::run_steps_watched(const RunOptions& options) {
  using Clock = std::chrono::steady_clock;
  const bool timed = is_timed(options);
  if (options.step_times != nullptr) {
    options.step_times->clear();
  }
  if (timed) {
    schedule_.device.synchronize();
  }

  for (size_t index = 0; index < schedule_.steps.size(); ++index) {
    cancellation_.check();
    const Clock::time_point start = timed ? Clock::now() : Clock::time_point();
    try {
      run_step(index);
      if (timed) {
        schedule_.device.synchronize();
        report_step(index, Clock::now() - start, options);
      }
    } catch (...) {
      rethrow_in_step(index);
    }
  }
}

void Frame::report_step(size_t index, std::chrono::nanoseconds time,
                        const RunOptions& options) const {
  if (options.step_times != nullptr) {
    options.step_times->push_back(time);
  }
  if (options.on_step) {
    options.on_step({.info = describe_step(plan_, schedule_.steps[index]), .time = time});
  }
}

void Frame::run_step(size_t index) {
  const Schedule::Step& step = schedule_.steps[index];
  if (step.kind == Schedule::Step::Kind::kernel) {
    calls_by_step_[index]->run();
  } else if (step.kind == Schedule::Step::Kind::call) {
    run_call(step);
  } else if (step.kind == Schedule::Step::Kind::append) {
    run_append(step);
  } else if (recording_stream_ == nullptr) {
    copy_to_dense(schedule_.device, headers_[step.inputs[0]], headers_[step.outputs[0]]);
  } else if (!schedule_.device.make_dense(headers_[step.inputs[0]], headers_[step.outputs[0]],
                                          recording_stream_)) {
    may_record_ = false;
  }

  for (const Schedule::Id buffer : step.releases) {
    if (recording_stream_ == nullptr) {
      held_[buffer] = {};
    }
  }
}

void Frame::run_append(const Schedule::Step& step) {
  const TenonTensor& grown = headers_[step.outputs[0]];
  const int32_t axis = schedule_.buffers[schedule_.operands[step.outputs[0]].buffer].row_axis;
  int64_t length = headers_[step.inputs[0]].shape[axis];
  for (const Schedule::Id input : std::span(step.inputs).subspan(1)) {
    write_rows(schedule_.device, headers_[input], grown, axis, length);
    length += headers_[input].shape[axis];
  }
}

void Frame::run_call(const Schedule::Step& step) {
  SmallVector<Tensor> tensors;
  SmallVector<const TenonTensor*> inputs;
  SmallVector<const TensorState*> borrowed;
  for (const Schedule::Id operand : step.inputs) {
    const TensorState* state = Access::state(
        tensors.emplace_back(operand == Schedule::kNone ? Tensor() : tensor_of(operand)));
    inputs.push_back(state);
    const Schedule::Id buffer =
        state == nullptr ? Schedule::kNone : schedule_.operands[operand].buffer;
    if (buffer != Schedule::kNone && !held_[buffer]) {
      borrowed.push_back(state);
    }
  }

  Subgraphs::Runner runner(subgraphs_, step.captures.get(), profiled_);
  const Setting setting{
      .device = &schedule_.device, .cancellation = &cancellation_, .subgraphs = &runner};
  SmallVector<Tensor, 2> results(step.outputs.size());
  dispatch({.op = *step.ops[0],
            .attributes = step.attributes->slots(),
            .inputs = span_of(inputs),
            .setting = setting},
           span_of(results));

  for (size_t index = 0; index < results.size(); ++index) {
    TensorState& result = state_of(results[index]);
    const Schedule::Operand& operand = schedule_.operands[step.outputs[index]];
    const TensorState& type = state_of(plan_.parts[operand.part].tensor);
    if (!fits(result, type)) {
      blame_plugin("it gives {}, but its hooks gave {} when less was known", type_text(result),
                   type_text(type));
    }

    // A view into the arena would outlive the memory's turn.
    const bool is_borrowed = std::ranges::count(borrowed, &result.root()) > 0;
    hold(operand.buffer, is_borrowed ? copy_on(result, *result.device) : std::move(results[index]));
  }
}

void Frame::rethrow_in_step(size_t index) const {
  const Schedule::Step& step = schedule_.steps[index];
  const OperatorState& op =
      step.ops.empty() ? *schedule_.graph.nodes[step.source].op : *step.ops.back();

  SmallVector<const TenonTensor*> inputs;
  for (size_t input = 0; step.group == nullptr && !step.ops.empty() && input < step.inputs.size();
       ++input) {
    const Schedule::Id id = step.inputs[input];
    const Schedule::Id buffer =
        id == Schedule::kNone ? Schedule::kNone : schedule_.operands[id].buffer;
    const bool is_held =
        buffer != Schedule::kNone && held_[buffer] && schedule_.buffers[buffer].whole == id;
    inputs.push_back(is_held ? &state_of(held_[buffer]) : operands_[index].inputs[input]);
  }
  rethrow_at(site_in_graph(schedule_.graph, step.source, op, span_of(inputs)));
}

}  // namespace tenon::detail
