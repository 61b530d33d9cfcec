#include "tape.hpp"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <utility>

namespace tenon::train {
namespace {

std::atomic<uint64_t> steps_made = 0;

Operand saved_operand(const Tensor& tensor) {
  return {.tensor = tensor.alias(), .is_saved = true, .version = tensor.version()};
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

void track(const Tensor& tensor, const std::shared_ptr<Step>& step, size_t output) {
  tensor.set_attachment(std::make_shared<Origin>(Origin{step, output, tensor.version()}));
}

class Recorder : public CallObserver {
 public:
  void observe_call(const Operator& op, const Operator::Record& call) override {
    record_call(op, call);
  }

  void observe_copy(const Tensor& from, const Tensor& to) override { record_copy(from, to); }
};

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
  const std::shared_ptr<void> attachment = tensor ? tensor.attachment() : nullptr;
  return attachment ? *static_cast<const Origin*>(attachment.get()) : Origin();
}

Tensor tracked_alias(const Operand& operand, const Origin& origin) {
  if (!origin) {
    return operand.tensor;
  }
  Tensor alias = operand.tensor.alias();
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
  std::vector<Operand> inputs(call.inputs.size());
  bool depends = false;
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (!slot_at(schema.inputs, index).shape_only) {
      inputs[index].origin = origin_of(call.inputs[index]);
      depends = depends || inputs[index].origin;
    }
  }
  if (!depends || std::ranges::none_of(call.outputs, is_floating)) {
    return;
  }

  // An operator without a hook is differentiated by running its decomposition on the same inputs.
  const bool saves_inputs = !schema.has_gradient && schema.has_decomposition;
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (const Tensor& input = call.inputs[index]) {
      const bool saves = slot_at(schema.inputs, index).saved || saves_inputs;
      Origin origin = std::move(inputs[index].origin);
      inputs[index] = saves ? saved_operand(input) : unsaved_operand(input);
      inputs[index].origin = std::move(origin);
    }
  }

  const auto step = std::make_shared<Step>();
  step->op = op;
  step->attributes = call.attributes;
  step->inputs = std::move(inputs);
  for (size_t index = 0; index < call.outputs.size(); ++index) {
    const Tensor& output = call.outputs[index];
    const bool saves = slot_at(schema.outputs, index).saved;
    step->outputs.push_back(saves ? saved_operand(output) : unsaved_operand(output));
    if (is_floating(output)) {
      track(output, step, index);
    }
  }
}

void record_copy(const Tensor& from, const Tensor& to) {
  if (Origin origin = origin_of(from)) {
    const auto step = std::make_shared<Step>();
    step->inputs.emplace_back(unsaved_operand(from)).origin = std::move(origin);
    step->outputs.push_back(unsaved_operand(to));
    track(to, step, 0);
  }
}

CallObserver& recorder() {
  static Recorder shared;
  return shared;
}

}  // namespace tenon::train
