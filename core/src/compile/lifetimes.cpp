#include "compile/lifetimes.hpp"

#include <algorithm>

#include "tensor/tensor_state.hpp"

namespace tenon::detail {
namespace {

using BufferKind = Schedule::Buffer::Kind;
using TurnKind = Schedule::Turn::Kind;

/// With fewer steps, copying the inputs and outputs would cost more than a replay saves.
constexpr size_t kFewestReplayedSteps = 4;

Schedule::Id buffer_of(const Schedule& schedule, Schedule::Id operand) {
  return operand == Schedule::kNone ? Schedule::kNone : schedule.operands[operand].buffer;
}

/// Whether an operand is all of a buffer in the arena, in order.
bool fills_arena_buffer(const Schedule& schedule, Schedule::Id id) {
  const Schedule::Id buffer = buffer_of(schedule, id);
  if (buffer == Schedule::kNone || schedule.buffers[buffer].kind != BufferKind::arena) {
    return false;
  }
  const Schedule::Operand& operand = schedule.operands[id];
  return operand.is_as_large && state_of(schedule.parts[operand.part].tensor).is_dense();
}

bool can_replay(const Schedule& schedule) {
  const TenonDeviceDef& device = schedule.device.kind().functions;
  const auto is_recordable = [&](const Schedule::Step& step) {
    return step.kind == Schedule::Step::Kind::copy
               ? device.make_dense != nullptr
               : step.kind == Schedule::Step::Kind::kernel &&
                     !schedule.parts[step.kernel].kernel->synchronizes() &&
                     !step.ops.back()->schema.side_effects;
  };
  const auto lies_densely = [](const Schedule::Buffer& buffer) { return buffer.row_axis < 0; };
  return schedule.mode == Mode::compiled && device.begin_recording != nullptr &&
         schedule.steps.size() >= kFewestReplayedSteps &&
         std::ranges::all_of(schedule.buffers, lies_densely) &&
         std::ranges::all_of(schedule.steps, is_recordable);
}

void make_result(Schedule& schedule, Schedule::Id operand, int32_t output) {
  if (fills_arena_buffer(schedule, operand)) {
    Schedule::Buffer& buffer = schedule.buffers[buffer_of(schedule, operand)];
    buffer.kind = BufferKind::result;
    buffer.output = output;
    buffer.whole = operand;
  }
}

/// A recording holds addresses, so its inputs and outputs pass through the arena. Otherwise kernels
/// write straight into the tensors that are returned.
void place_ports(Schedule& schedule) {
  schedule.replays = can_replay(schedule);
  if (schedule.replays) {
    for (const Schedule::Id input : schedule.inputs) {
      Schedule::Buffer& buffer = schedule.buffers[buffer_of(schedule, input)];
      buffer.kind = buffer.is_placed ? BufferKind::arena : buffer.kind;
    }
    return;
  }

  for (int32_t output = 0; output < std::ssize(schedule.outputs); ++output) {
    make_result(schedule, schedule.outputs[output], output);
  }

  // An output that a call makes as a view of the arena would have to be copied out of it.
  for (const Schedule::Step& step : schedule.steps) {
    if (step.kind == Schedule::Step::Kind::call && step.ops[0]->schema.has_view &&
        std::ranges::count(schedule.outputs, step.outputs[0]) > 0) {
      make_result(schedule, step.inputs[0], -1);
    }
  }
}

std::vector<Schedule::Id> buffers_of(const Schedule& schedule, const Schedule::Step& step) {
  std::vector<Schedule::Id> buffers = {step.workspace};
  for (const std::vector<Schedule::Id>* side : {&step.inputs, &step.outputs}) {
    for (const Schedule::Id operand : *side) {
      buffers.push_back(buffer_of(schedule, operand));
    }
  }
  std::erase(buffers, Schedule::kNone);
  return buffers;
}

/// Per buffer, the last step that uses it; for an output, a step past the end.
std::vector<Schedule::Id> last_uses(const Schedule& schedule) {
  std::vector<Schedule::Id> last(schedule.buffers.size(), Schedule::kNone);
  for (Schedule::Id step = 0; step < std::ssize(schedule.steps); ++step) {
    for (const Schedule::Id buffer : buffers_of(schedule, schedule.steps[step])) {
      last[buffer] = step;
    }
  }
  for (const Schedule::Id output : schedule.outputs) {
    if (buffer_of(schedule, output) != Schedule::kNone) {
      last[buffer_of(schedule, output)] = static_cast<Schedule::Id>(schedule.steps.size());
    }
  }
  return last;
}

/// Whether a step may write an output over an input that no later step reads.
bool may_overwrite(const Schedule& schedule, const Schedule::Step& step, size_t output,
                   size_t input) {
  const Schedule::Id operand = step.inputs[input];
  const bool is_allowed = step.group != nullptr || (step.kernel != Schedule::kNone &&
                                                    step.ops[0]->output_slot(output).reuses ==
                                                        step.ops[0]->input_slot(input).name);
  if (!is_allowed || !fills_arena_buffer(schedule, operand) ||
      schedule.operands[operand].type != schedule.operands[step.outputs[output]].type) {
    return false;
  }

  const auto shares_buffer = [&](Schedule::Id other) {
    return buffer_of(schedule, other) == buffer_of(schedule, operand);
  };
  return std::ranges::count_if(step.inputs, shares_buffer) == 1;
}

}  // namespace

void settle_lifetimes(Schedule& schedule) {
  place_ports(schedule);
  std::vector<Schedule::Id> last = last_uses(schedule);
  const auto place = [&](Schedule::Id id, Schedule::Id donor = Schedule::kNone) {
    if (id != Schedule::kNone && schedule.buffers[id].kind == BufferKind::arena) {
      schedule.turns.push_back({.kind = TurnKind::begins, .buffer = id, .donor = donor});
    }
  };
  for (const Schedule::Id input : schedule.inputs) {
    place(buffer_of(schedule, input));
  }

  for (Schedule::Id index = 0; index < std::ssize(schedule.steps); ++index) {
    Schedule::Step& step = schedule.steps[index];
    place(step.workspace);
    for (size_t output = 0; output < step.outputs.size(); ++output) {
      const Schedule::Id buffer = buffer_of(schedule, step.outputs[output]);
      Schedule::Id donor = Schedule::kNone;
      for (size_t input = 0; step.kernel != Schedule::kNone && input < step.inputs.size();
           ++input) {
        const Schedule::Id candidate = buffer_of(schedule, step.inputs[input]);
        const bool ends = candidate != Schedule::kNone && last[candidate] == index;
        donor = ends && may_overwrite(schedule, step, output, input) ? candidate : donor;
      }

      if (donor != Schedule::kNone && schedule.buffers[buffer].kind == BufferKind::arena) {
        last[donor] = Schedule::kNone;
      }
      place(buffer, donor);
    }

    for (const Schedule::Id id : buffers_of(schedule, step)) {
      if (last[id] == index && schedule.buffers[id].kind == BufferKind::arena) {
        schedule.turns.push_back({.kind = TurnKind::ends, .buffer = id});
      } else if (last[id] == index && schedule.buffers[id].kind != BufferKind::constant) {
        step.releases.push_back(id);
      }
      last[id] = last[id] == index ? Schedule::kNone : last[id];
    }
  }
}

}  // namespace tenon::detail
