#include "tape.hpp"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <utility>

namespace tenon::train {
namespace {

std::atomic<uint64_t> steps_made = 0;

Operand saved_operand(const Tensor& tensor) {
  return {.tensor = tensor.alias(),
          .is_saved = true,
          .version = tensor.version(),
          .snapshot = Snapshot(tensor)};
}

/// The core shows a gradient hook no elements of what it did not save, so any address will do.
Operand unsaved_operand(const Tensor& tensor) {
  static std::max_align_t unread;
  if (tensor.is_symbolic()) {
    return {.tensor = tensor.alias()};
  }
  return {.tensor = Tensor::over(tensor.device(), tensor.dtype(), tensor.shape(), &unread),
          .version = tensor.version()};
}

/// The attachment of a tracked tensor.
struct Tracking {
  Origin origin;

  /// Of a result that has memory of its own, to notice a write to it through DLPack.
  Snapshot snapshot;
};

void track(const Tensor& tensor, const std::shared_ptr<Step>& step, size_t output) {
  const bool is_watched = !step->is_variable() && !is_shared(tensor);
  tensor.set_attachment(std::make_shared<Tracking>(
      Tracking{.origin = {.step = step, .output = output, .version = tensor.version()},
               .snapshot = is_watched ? Snapshot(tensor) : Snapshot()}));
}

std::shared_ptr<const Tracking> tracking_of(const Tensor& tensor) {
  return std::static_pointer_cast<const Tracking>(tensor ? tensor.attachment() : nullptr);
}

/// An input that is not `followed` passes no gradient on, even if it is tracked.
Operand input_operand(const Tensor& tensor, bool is_saved, bool is_followed) {
  if (!tensor) {
    return {};
  }

  Operand operand = is_saved ? saved_operand(tensor) : unsaved_operand(tensor);
  if (const auto tracking = is_followed ? tracking_of(tensor) : nullptr) {
    operand.origin = tracking->origin;
    operand.was_overwritten =
        !operand.origin.step->is_variable() &&
        (operand.origin.version != operand.version || !tracking->snapshot.matches(tensor));
  }
  return operand;
}

void add_output(const std::shared_ptr<Step>& step, const Tensor& output, bool is_saved) {
  step->outputs.push_back(is_saved ? saved_operand(output) : unsaved_operand(output));
  if (is_floating(output)) {
    track(output, step, step->outputs.size() - 1);
  }
}

}  // namespace

Step::Step() : sequence(steps_made.fetch_add(1, std::memory_order_relaxed)) {}

/// Only the outermost destructor frees inputs, so that a long chain does not overflow the stack.
Step::~Step() {
  thread_local std::vector<std::vector<Operand>>* pending = nullptr;
  if (pending != nullptr) {
    pending->push_back(std::move(inputs));
    return;
  }

  std::vector<std::vector<Operand>> queue;
  pending = &queue;
  inputs.clear();
  while (!queue.empty()) {
    const std::vector<Operand> freed = std::move(queue.back());
    queue.pop_back();
  }
  pending = nullptr;
}

void Step::release() {
  for (std::vector<Operand>* operands : {&inputs, &outputs}) {
    for (Operand& operand : *operands) {
      if (operand.is_saved && !operand.tensor.is_symbolic()) {
        operand.tensor = {};
        operand.snapshot = {};
        is_released = true;
      }
    }
  }
}

bool is_floating(const Tensor& tensor) { return tensor && sdk::kFloats.contains(tensor.dtype()); }

const Slot& slot_at(const std::vector<Slot>& slots, size_t index) {
  return slots[std::min(index, slots.size() - 1)];
}

Origin origin_of(const Tensor& tensor) {
  const std::shared_ptr<const Tracking> tracking = tracking_of(tensor);
  return tracking ? tracking->origin : Origin();
}

Tensor tracked_alias(const Operand& operand, const Origin& origin) {
  if (!origin) {
    return operand.restored();
  }
  Tensor alias = operand.restored().alias();
  track(alias, origin.step, origin.output);
  return alias;
}

void record_variable(const Tensor& tensor, GradRequest request) {
  const auto step = std::make_shared<Step>();
  step->request = request;
  step->outputs.push_back(unsaved_operand(tensor));
  track(tensor, step, 0);
}

void record_call(const Operator& op, const Operator::Record& call) {
  const Schema& schema = op.schema();
  bool depends = false;
  for (size_t index = 0; index < call.inputs.size() && !depends; ++index) {
    depends = !slot_at(schema.inputs, index).shape_only && is_tracked(call.inputs[index]);
  }
  if (!depends || std::ranges::none_of(call.outputs, is_floating)) {
    return;
  }

  const auto step = std::make_shared<Step>();
  step->op = op;
  step->attributes = call.attributes;

  // An operator without a hook is differentiated by running its decomposition on the same inputs.
  const bool saves_inputs = !schema.has_gradient && schema.has_decomposition;
  step->inputs.reserve(call.inputs.size());
  for (size_t index = 0; index < call.inputs.size(); ++index) {
    const Slot& slot = slot_at(schema.inputs, index);
    step->inputs.push_back(
        input_operand(call.inputs[index], slot.saved || saves_inputs, !slot.shape_only));

    // A graph copies the elements of any real tensor that it is given, so none may stand in.
    if (call.inputs[index] && call.outputs.front().is_symbolic()) {
      step->inputs.back().tensor = call.inputs[index].alias();
    }
  }
  for (size_t index = 0; index < call.outputs.size(); ++index) {
    add_output(step, call.outputs[index], slot_at(schema.outputs, index).saved);
  }
}

void record_copy(const Tensor& from, const Tensor& to) {
  if (is_tracked(from)) {
    const auto step = std::make_shared<Step>();
    step->inputs.push_back(input_operand(from, false, true));
    add_output(step, to, false);
  }
}

void record_run(const Function& function, std::span<const Tensor> inputs,
                std::span<const Tensor> outputs) {
  const auto step = std::make_shared<Step>();
  step->run = {.graph = function.graph(), .device = function.device()};
  for (const Tensor& input : inputs) {
    step->inputs.push_back(input_operand(input, true, true));
  }
  for (const Tensor& output : outputs) {
    add_output(step, output, false);
  }
}

}  // namespace tenon::train
