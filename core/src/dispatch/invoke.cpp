#include "dispatch/invoke.hpp"

#include <algorithm>

#include "call/abstract_call.hpp"
#include "call/arity.hpp"
#include "call/diagnosis.hpp"
#include "call/kept_attributes.hpp"
#include "device/runtime_state.hpp"
#include "dispatch/observation.hpp"
#include "dispatch/trace.hpp"
#include "dispatch/traced_code.hpp"
#include "tensor/transfer.hpp"

namespace tenon::detail {
namespace {

void check_runtime(const Call& call, const DeviceState& device) {
  if (&device.runtime() != call.op.plugin.runtime) [[unlikely]] {
    reject("a tensor or device belongs to another runtime: move it with Tensor::to");
  }
}

void run_for_host(const Call& call, std::span<Tensor> outputs) {
  for (const TenonTensor* input : call.inputs) {
    if (input != nullptr) {
      check_runtime(call, *state_of(*input).device);
    }
  }
  if (call.setting.device != nullptr) {
    check_runtime(call, *call.setting.device);
  }
  if (call.setting.cancellation != nullptr) {
    call.setting.cancellation->check();
  }
  dispatch(call, outputs);
}

}  // namespace

Trace* trace_of(Inputs inputs) {
  for (const TenonTensor* input : inputs) {
    if (input != nullptr && state_of(*input).is_symbolic()) [[unlikely]] {
      return state_of(*input).extras->trace.get();
    }
  }
  return nullptr;
}

void invoke(const Call& call, std::span<Tensor> outputs) {
  Trace* trace = trace_of(call.inputs);
  if (traced_code != nullptr && trace == nullptr) [[unlikely]] {
    trace = trace_for_side_effects(call);
  }

  if (trace != nullptr) [[unlikely]] {
    trace->add(call, outputs, "");
  } else {
    try {
      run_for_host(call, outputs);
    } catch (...) {
      rethrow_at(site_of(call.op, call.inputs));
    }
  }

  if (current_observer != nullptr) [[unlikely]] {
    report_call(call, outputs);
  }
  if (may_be_building && trace == nullptr) [[unlikely]] {
    follow_attachments(call, outputs);
  }
}

void dispatch_inner(const Call& call, std::span<Tensor> outputs) {
  try {
    dispatch(call, outputs);
  } catch (...) {
    rethrow_at(site_of(call.op, call.inputs));
  }
}

std::vector<Tensor> convert_for_host(const Call& call, size_t output_count,
                                     std::span<const TenonTensor*> inputs) {
  AbstractCall typed(call.op, call.attributes, call.inputs, output_count);
  typed.infer_dtypes();

  std::vector<Tensor> converted;
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (inputs[index] != nullptr && inputs[index]->dtype != typed.input(index).dtype) {
      converted.push_back(convert(*inputs[index], typed.input(index).dtype, call.setting, invoke));
      inputs[index] = &state_of(converted.back());
    }
  }
  return converted;
}

HostArguments::HostArguments(const OperatorState& op, std::span<const Tensor> inputs,
                             const Attributes& attributes, const CallOptions& options)
    : op_(op), inputs_(inputs.begin(), inputs.end()), bound_(op) {
  try {
    bind(attributes);
    complete_inputs(op, inputs_);
    output_count_ = count_outputs(op, slots_, options.output_count);
  } catch (...) {
    rethrow_at({.op = &op});
  }

  for (const Tensor& input : inputs_) {
    states_.push_back(Access::state(input));
  }
  setting_.device = options.device ? &Access::state(*options.device) : nullptr;
  setting_.cancellation = &options.cancellation;
}

void HostArguments::bind(const Attributes& attributes) {
  Attributes values;
  for (const Attribute& attribute : attributes) {
    const auto slot = std::ranges::find(op_.schema.inputs, attribute.name(), &Slot::name);
    const auto* tensor = std::get_if<Tensor>(&attribute.value());
    if (tensor != nullptr && slot != op_.schema.inputs.end() && !slot->variadic) {
      set_named_input(op_, inputs_, slot - op_.schema.inputs.begin(), *tensor);
    } else {
      values.push_back(attribute);
    }
  }

  if (!values.empty()) {
    given_ = keep_attributes(std::move(values));
    for (const TenonAttribute* attribute : given_->slots()) {
      bound_.bind(*attribute);
    }
  }
  slots_ = bound_.finish();
  for (const BoundAttributes::NamedInput& input : bound_.named_inputs()) {
    set_named_input(op_, inputs_, input.slot, tensor_for(op_, input));
  }
}

}  // namespace tenon::detail
