#include "compile/memory_plan.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "tensor/tensor_state.hpp"

namespace tenon::detail {
namespace {

using BufferKind = Plan::Buffer::Kind;

/// With fewer steps, copying the inputs and outputs would cost more than a replay saves.
constexpr size_t kFewestReplayedSteps = 4;

/// Hands out ranges of one block, each from the smallest gap that fits.
class ArenaLayout {
 public:
  [[nodiscard]] int64_t bytes() const { return end_; }

  int64_t take(int64_t bytes) {
    bytes = padded(bytes);
    int64_t offset = end_;
    if (const auto fitting = by_size_.lower_bound({bytes, 0}); fitting != by_size_.end()) {
      offset = fitting->second;
    } else if (!gaps_.empty() && gaps_.rbegin()->first + gaps_.rbegin()->second == end_) {
      offset = gaps_.rbegin()->first;
    }

    if (const int64_t available = remove_gap(offset); available > bytes) {
      add_gap(offset + bytes, available - bytes);
    }
    end_ = std::max(end_, offset + bytes);
    if (end_ > kMostBytes) {
      refuse();
    }
    return offset;
  }

  void give_back(int64_t offset, int64_t bytes) {
    bytes = padded(bytes);
    bytes += remove_gap(offset + bytes);
    const auto next = gaps_.lower_bound(offset);
    if (next != gaps_.begin() && std::prev(next)->first + std::prev(next)->second == offset) {
      offset = std::prev(next)->first;
      bytes += remove_gap(offset);
    }
    add_gap(offset, bytes);
  }

 private:
  static constexpr int64_t kMostBytes = INT64_MAX / 4;

  [[noreturn]] static void refuse() {
    raise(ErrorCode::out_of_memory, "out of memory: the plan needs more than {} bytes", kMostBytes);
  }

  static int64_t padded(int64_t bytes) {
    if (bytes > kMostBytes) {
      refuse();
    }
    return (std::max<int64_t>(bytes, 1) + TENON_ALIGNMENT - 1) / TENON_ALIGNMENT * TENON_ALIGNMENT;
  }

  void add_gap(int64_t offset, int64_t bytes) {
    gaps_[offset] = bytes;
    by_size_.emplace(bytes, offset);
  }

  /// Gives its size, or 0 if no gap starts there.
  int64_t remove_gap(int64_t offset) {
    const auto gap = gaps_.extract(offset);
    if (gap.empty()) {
      return 0;
    }
    by_size_.erase({gap.mapped(), offset});
    return gap.mapped();
  }

  int64_t end_ = 0;
  std::map<int64_t, int64_t> gaps_;
  std::set<std::pair<int64_t, int64_t>> by_size_;
};

Plan::Id buffer_of(const Plan& plan, Plan::Id operand) {
  return operand == Plan::kNone ? Plan::kNone : plan.operands[operand].buffer;
}

/// Whether an operand is all of a buffer in the arena, in order.
bool fills_arena_buffer(const Plan& plan, Plan::Id id) {
  const Plan::Id buffer = buffer_of(plan, id);
  if (buffer == Plan::kNone || plan.buffers[buffer].kind != BufferKind::arena) {
    return false;
  }
  const TensorState& tensor = state_of(plan.operands[id].tensor);
  return tensor.is_dense() && bytes_of(tensor) == plan.buffers[buffer].bytes;
}

bool can_replay(const Plan& plan) {
  const TenonDeviceDef& device = plan.device.kind().functions;
  const auto is_recordable = [&device](const Plan::Step& step) {
    return step.kind == Plan::Step::Kind::copy
               ? device.make_dense != nullptr
               : step.kind == Plan::Step::Kind::kernel && !step.kernel->synchronizes() &&
                     !step.ops.back()->schema.side_effects;
  };
  return plan.mode == Mode::compiled && device.begin_recording != nullptr &&
         plan.steps.size() >= kFewestReplayedSteps &&
         std::ranges::all_of(plan.steps, is_recordable);
}

/// A recording holds addresses, so its inputs and outputs pass through the arena. Otherwise kernels
/// write straight into the tensors that are returned.
void place_ports(Plan& plan) {
  plan.replays = can_replay(plan);
  if (plan.replays) {
    for (const Plan::Id input : plan.inputs) {
      Plan::Buffer& buffer = plan.buffers[buffer_of(plan, input)];
      buffer.kind = buffer.is_placed ? BufferKind::arena : buffer.kind;
    }
    return;
  }

  for (int32_t output = 0; output < std::ssize(plan.outputs); ++output) {
    if (fills_arena_buffer(plan, plan.outputs[output])) {
      Plan::Buffer& buffer = plan.buffers[buffer_of(plan, plan.outputs[output])];
      buffer.kind = BufferKind::result;
      buffer.output = output;
      buffer.whole = plan.outputs[output];
    }
  }
}

std::vector<Plan::Id> buffers_of(const Plan& plan, const Plan::Step& step) {
  std::vector<Plan::Id> buffers = {step.workspace};
  for (const std::vector<Plan::Id>* side : {&step.inputs, &step.outputs}) {
    for (const Plan::Id operand : *side) {
      buffers.push_back(buffer_of(plan, operand));
    }
  }
  std::erase(buffers, Plan::kNone);
  return buffers;
}

/// Per buffer, the last step that uses it; for an output, a step past the end.
std::vector<Plan::Id> last_uses(const Plan& plan) {
  std::vector<Plan::Id> last(plan.buffers.size(), Plan::kNone);
  for (Plan::Id step = 0; step < std::ssize(plan.steps); ++step) {
    for (const Plan::Id buffer : buffers_of(plan, plan.steps[step])) {
      last[buffer] = step;
    }
  }
  for (const Plan::Id output : plan.outputs) {
    if (buffer_of(plan, output) != Plan::kNone) {
      last[buffer_of(plan, output)] = static_cast<Plan::Id>(plan.steps.size());
    }
  }
  return last;
}

/// Whether a step may write an output over an input that no later step reads.
bool may_overwrite(const Plan& plan, const Plan::Step& step, size_t output, size_t input) {
  const Plan::Id operand = step.inputs[input];
  const bool is_allowed =
      step.group != nullptr || (step.kernel != nullptr && step.ops[0]->output_slot(output).reuses ==
                                                              step.ops[0]->input_slot(input).name);
  if (!is_allowed || !fills_arena_buffer(plan, operand) ||
      !fits(state_of(plan.operands[operand].tensor),
            state_of(plan.operands[step.outputs[output]].tensor))) {
    return false;
  }

  const auto shares_buffer = [&](Plan::Id other) {
    return buffer_of(plan, other) == buffer_of(plan, operand);
  };
  return std::ranges::count_if(step.inputs, shares_buffer) == 1;
}

}  // namespace

void plan_memory(Plan& plan) {
  place_ports(plan);
  std::vector<Plan::Id> last = last_uses(plan);
  ArenaLayout layout;
  const auto place = [&](Plan::Id id) {
    if (id != Plan::kNone && plan.buffers[id].kind == BufferKind::arena) {
      plan.buffers[id].offset = layout.take(plan.buffers[id].bytes);
    }
  };
  for (const Plan::Id input : plan.inputs) {
    place(buffer_of(plan, input));
  }

  for (Plan::Id index = 0; index < std::ssize(plan.steps); ++index) {
    Plan::Step& step = plan.steps[index];
    place(step.workspace);
    for (size_t output = 0; output < step.outputs.size(); ++output) {
      const Plan::Id buffer = buffer_of(plan, step.outputs[output]);
      Plan::Id donor = Plan::kNone;
      for (size_t input = 0; step.kernel != nullptr && input < step.inputs.size(); ++input) {
        const Plan::Id candidate = buffer_of(plan, step.inputs[input]);
        const bool ends = candidate != Plan::kNone && last[candidate] == index;
        donor = ends && may_overwrite(plan, step, output, input) ? candidate : donor;
      }

      if (donor != Plan::kNone && plan.buffers[buffer].kind == BufferKind::arena) {
        plan.buffers[buffer].offset = plan.buffers[donor].offset;
        last[donor] = Plan::kNone;
      } else {
        place(buffer);
      }
    }

    for (const Plan::Id id : buffers_of(plan, step)) {
      if (last[id] == index && plan.buffers[id].kind == BufferKind::arena) {
        layout.give_back(plan.buffers[id].offset, plan.buffers[id].bytes);
      } else if (last[id] == index) {
        step.releases.push_back(id);
      }
      last[id] = last[id] == index ? Plan::kNone : last[id];
    }
  }
  plan.arena_bytes = layout.bytes();
}

}  // namespace tenon::detail
