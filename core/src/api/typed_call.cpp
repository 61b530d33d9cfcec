#include <algorithm>
#include <limits>
#include <tenon/core/typed_call.hpp>
#include <tenon/sdk/tensor_view.hpp>

#include "base/scratch.hpp"
#include "call/arity.hpp"
#include "call/diagnosis.hpp"
#include "device/runtime_state.hpp"
#include "dispatch/invoke.hpp"
#include "graph/graph_state.hpp"
#include "tensor/transfer.hpp"

namespace tenon {
namespace {

using namespace detail;

RuntimeState& runtime_for(const typed::OperatorName& name, const Device* device,
                          std::span<const Tensor* const> inputs) {
  if (device != nullptr) {
    return Access::state(*device).runtime();
  }
  for (const Tensor* input : inputs) {
    if (input != nullptr && *input) [[likely]] {
      return Access::state(*input)->device->runtime();
    }
  }
  reject("{}: it is given no tensor", name.name);
}

[[gnu::noinline]] const OperatorState& resolve_and_remember(typed::OperatorName& name,
                                                            RuntimeState& runtime) {
  static std::atomic<int32_t> slots_taken = 0;
  int32_t slot = name.cache_slot.load();
  if (slot < 0) {
    name.cache_slot.compare_exchange_strong(slot, slots_taken++);
    slot = name.cache_slot.load();
  }

  const OperatorState& op = runtime.require_operator(name.name, name.version, {name.plugin});
  if (slot < std::ssize(runtime.typed_operators)) {
    runtime.typed_operators[slot].store(&op, std::memory_order_release);
  }
  return op;
}

const OperatorState& resolve(typed::OperatorName& name, RuntimeState& runtime) {
  const auto slot = static_cast<uint32_t>(name.cache_slot.load(std::memory_order_relaxed));
  if (slot < runtime.typed_operators.size()) [[likely]] {
    if (const OperatorState* op = runtime.typed_operators[slot].load(std::memory_order_acquire)) {
      return *op;
    }
  }
  return resolve_and_remember(name, runtime);
}

/// `outputs_for` gives the place for a number of outputs.
template <typename OutputsFor>
[[gnu::noinline]] void check_and_call(const OperatorState& op, const Device* device, Inputs given,
                                      std::span<const TenonAttribute> attributes,
                                      std::optional<int> output_count,
                                      const OutputsFor& outputs_for) {
  SmallVector<const TenonTensor*> inputs(given.begin(), given.end());
  BoundAttributes bound(op);
  AttributeSlots slots;
  try {
    for (const TenonAttribute& attribute : attributes) {
      bound.bind(attribute);
    }
    slots = bound.finish();
    complete_inputs(op, inputs);
    output_count = count_outputs(op, slots, output_count);
  } catch (...) {
    rethrow_at({.op = &op});
  }

  const Setting setting{.device = device == nullptr ? nullptr : &Access::state(*device)};
  const std::span<Tensor> outputs = outputs_for(*output_count);
  invoke({.op = op, .attributes = slots, .inputs = span_of(inputs), .setting = setting}, outputs);

  for (size_t index = 0; device != nullptr && index < outputs.size(); ++index) {
    if (!outputs[index].is_symbolic()) {
      outputs[index] = outputs[index].to(*device);
    }
  }
}

/// Tells whether every input is present.
bool gather_states(std::span<const Tensor* const> tensors, const TenonTensor** states) {
  bool is_whole = true;
  for (size_t index = 0; index < tensors.size(); ++index) {
    states[index] = tensors[index] == nullptr ? nullptr : Access::state(*tensors[index]);
    is_whole = is_whole && states[index] != nullptr;
  }
  return is_whole;
}

template <typename Number>
Tensor scalar_as(const Tensor& partner, DType dtype, Number number) {
  Tensor scalar = make_tensor(state_of(partner).device->runtime().host(), dtype, {});
  sdk::visit_dtype(dtype, [&]<typename T>() {
    if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool> && std::is_integral_v<Number>) {
      if (!std::in_range<T>(+number)) {
        reject("the number {} does not fit in {}", number, name_of(dtype));
      }
    }
    *static_cast<T*>(state_of(scalar).data) = sdk::to_element<T>(number);
  });
  return scalar;
}

template <typename Items>
TenonAttribute list_attribute(const char* name, TenonAttributeKind kind, const Items& items) {
  TenonAttribute raw = blank_attribute(name, kind);
  raw.data = items.data();
  raw.count = std::ssize(items);
  return raw;
}

TenonAttribute integer_attribute(const char* name, TenonAttributeKind kind, int64_t integer) {
  TenonAttribute raw = blank_attribute(name, kind);
  raw.integer = integer;
  return raw;
}

}  // namespace

Integers::Integers(std::span<const int64_t> numbers) {
  if (std::ssize(numbers) <= sdk::kMaxRank) {
    numbers_.append(numbers);
  } else {
    many_numbers_.assign(numbers.begin(), numbers.end());
  }
}

Tensor Integers::tensor(const Device& device) const {
  if (form_ == Form::tensor) {
    return tensor_;
  }

  const Sizes numbers = many_numbers_.empty() ? Sizes(numbers_) : Sizes(many_numbers_);
  const int64_t count = std::ssize(numbers);
  Tensor tensor = make_tensor(Access::state(device).runtime().host(), DType::int64,
                              Sizes(&count, form_ == Form::list ? 1 : 0));
  std::ranges::copy(numbers, static_cast<int64_t*>(state_of(tensor).data));
  return tensor;
}

namespace typed {

void call(OperatorName& op, const Device* device, std::span<const Tensor* const> inputs,
          std::span<const TenonAttribute> attributes, std::span<Tensor> outputs) {
  const OperatorState& state = resolve(op, runtime_for(op, device, inputs));
  const Scratch<const TenonTensor*> states(inputs.size());
  const bool is_whole = gather_states(inputs, states.data());

  // A call of an elementwise operator without attributes has nothing to check but its counts.
  if (is_whole && device == nullptr && state.schema.elementwise &&
      state.schema.attributes.empty() && attributes.empty() &&
      inputs.size() == state.fixed_inputs && outputs.size() == 1) {
    static constexpr Setting kFollowsInputs;
    invoke({.op = state, .attributes = {}, .inputs = span_of(states), .setting = kFollowsInputs},
           outputs);
    return;
  }
  check_and_call(state, device, span_of(states), attributes, static_cast<int>(outputs.size()),
                 [outputs](int /*count*/) { return outputs; });
}

std::vector<Tensor> call_variadic(OperatorName& op, const Device* device,
                                  std::span<const Tensor* const> inputs,
                                  std::span<const TenonAttribute> attributes) {
  const Scratch<const TenonTensor*> states(inputs.size());
  gather_states(inputs, states.data());

  std::vector<Tensor> outputs;
  check_and_call(resolve(op, runtime_for(op, device, inputs)), device, span_of(states), attributes,
                 std::nullopt, [&outputs](int count) {
                   outputs.resize(count);
                   return std::span(outputs);
                 });
  return outputs;
}

std::vector<const Tensor*> inputs_of(std::initializer_list<const Tensor*> fixed,
                                     const std::vector<Tensor>& rest) {
  std::vector<const Tensor*> inputs(fixed);
  for (const Tensor& tensor : rest) {
    inputs.push_back(&tensor);
  }
  return inputs;
}

Device device_of(const std::vector<Tensor>& tensors) {
  if (tensors.empty()) {
    reject("at least one tensor is needed");
  }
  return tensors.front().device();
}

Tensor scalar_beside(const Tensor& partner, bool number) {
  return scalar_as(partner, partner.dtype(), number);
}

Tensor scalar_beside(const Tensor& partner, int64_t number) {
  const DType dtype = partner.dtype();
  return scalar_as(partner, dtype == DType::boolean ? DType::int64 : dtype, number);
}

Tensor scalar_beside(const Tensor& partner, uint64_t number) {
  const DType dtype = partner.dtype();
  return scalar_as(partner, dtype == DType::boolean ? DType::int64 : dtype, number);
}

Tensor scalar_beside(const Tensor& partner, double number) {
  const DType dtype = partner.dtype();
  return scalar_as(partner, sdk::kFloats.contains(dtype) ? dtype : DType::float32, number);
}

TenonAttribute attribute(const char* name, bool value) {
  return integer_attribute(name, TENON_ATTRIBUTE_BOOL, value ? 1 : 0);
}

TenonAttribute attribute(const char* name, int64_t value) {
  return integer_attribute(name, TENON_ATTRIBUTE_INT, value);
}

TenonAttribute attribute(const char* name, DType value) {
  return integer_attribute(name, TENON_ATTRIBUTE_DTYPE, static_cast<int64_t>(value));
}

TenonAttribute attribute(const char* name, double value) {
  TenonAttribute raw = blank_attribute(name, TENON_ATTRIBUTE_FLOAT);
  raw.real = value;
  return raw;
}

TenonAttribute attribute(const char* name, const std::string& value) {
  return list_attribute(name, TENON_ATTRIBUTE_STRING, value);
}

TenonAttribute attribute(const char* name, const std::vector<int64_t>& value) {
  return list_attribute(name, TENON_ATTRIBUTE_INTS, value);
}

TenonAttribute attribute(const char* name, const std::vector<double>& value) {
  return list_attribute(name, TENON_ATTRIBUTE_FLOATS, value);
}

TenonAttribute attribute(const char* name, const Tensor& value) {
  if (!value) {
    return absent_attribute(name);
  }
  const TensorState& state = real_state_of(value);
  if (!state.is_dense() || !state.device->is_host()) {
    reject("the tensor in attribute '{}' must be dense and in host memory", name);
  }

  TenonAttribute raw = blank_attribute(name, TENON_ATTRIBUTE_TENSOR);
  raw.data = static_cast<const TenonTensor*>(&state);
  return raw;
}

TenonAttribute attribute(const char* name, const Graph& value) {
  TenonAttribute raw = blank_attribute(name, TENON_ATTRIBUTE_GRAPH);
  raw.data = &Access::state(value);
  return raw;
}

TenonAttribute absent_attribute(const char* name) {
  return blank_attribute(name, TENON_ATTRIBUTE_ABSENT);
}

}  // namespace typed
}  // namespace tenon
