#include "execute/carried_state.hpp"

#include <algorithm>
#include <cstring>
#include <optional>
#include <utility>

#include "base/strings.hpp"
#include "device/runtime_state.hpp"
#include "infer/ports.hpp"
#include "tensor/growing.hpp"
#include "tensor/transfer.hpp"

namespace tenon::detail {
namespace {

using StartKind = StateTypes::Start::Kind;

Tensor zeros_on(DeviceState& device, DType dtype, Sizes sizes) {
  const Tensor zeros = make_tensor(device.runtime().host(), dtype, sizes);
  std::memset(state_of(zeros).data, 0, bytes_of(state_of(zeros)));
  return placed(state_of(zeros), device, true);
}

ValueType type_of(const Tensor& tensor, const std::string& name) {
  const TensorState& state = real_state_of(tensor);
  return {.name = name, .dtype = dtype_of(state), .shape = partial_shape_of(state)};
}

/// Whether a tensor has the dtype, the rank and the numbers of a type.
bool is_of_type(const TenonTensor& tensor, const ValueType& type) {
  const auto agrees = [](int64_t number, const Size& size) {
    return !size.is_known() || size.value() == number;
  };
  return (type.dtype == DType::unknown || type.dtype == dtype_of(tensor)) &&
         (!type.shape.has_rank() ||
          std::ranges::equal(sizes_of(tensor), type.shape.sizes(), agrees));
}

bool is_same_view(const TenonTensor& first, const TenonTensor& second) {
  return first.data == second.data && std::ranges::equal(sizes_of(first), sizes_of(second)) &&
         std::ranges::equal(strides_of(first), strides_of(second));
}

/// The shape that a pair starts with in any call, if it has one.
std::optional<sdk::Extents> sure_start(const StateTypes::Pair& pair) {
  sdk::Extents sizes;
  for (const StateTypes::Start& start : pair.sizes) {
    if (start.kind == StartKind::like_input || start.kind == StartKind::open) {
      return std::nullopt;
    }
    sizes.push_back(start.number);
  }
  const bool is_typed = pair.type.dtype != DType::unknown && pair.type.shape.has_rank();
  return is_typed ? std::optional(sizes) : std::nullopt;
}

}  // namespace

CarriedState::CarriedState(const FunctionState& function)
    : device_(&function.device()),
      types_(function.state_types()),
      values_(pairs().size()),
      has_changed_(pairs().size(), false) {
  for (const StateTypes::Pair& pair : pairs()) {
    const auto axis = std::ranges::find(pair.sizes, StartKind::growing, &StateTypes::Start::kind);
    row_axes_.push_back(axis == pair.sizes.end() ? kFixed
                                                 : static_cast<int>(axis - pair.sizes.begin()));
  }
}

std::span<const StateTypes::Pair> CarriedState::pairs() const {
  return types_ == nullptr ? std::span<const StateTypes::Pair>() : types_->pairs();
}

std::vector<size_t> CarriedState::unset_pairs() const {
  std::vector<size_t> unset;
  for (size_t pair = 0; pair < values_.size(); ++pair) {
    if (!values_[pair] && !pairs()[pair].start) {
      unset.push_back(pair);
    }
  }
  return unset;
}

CarriedState CarriedState::clone() const {
  CarriedState copy = *this;
  for (size_t pair = 0; pair < values_.size(); ++pair) {
    if (TensorState* value = Access::state(values_[pair])) {
      const int axis = row_axes_[pair];
      copy.values_[pair] = axis == kFixed
                               ? copy_on(*value, *device_)
                               : copy_with_room(*value, *device_, axis, value->shape[axis]);
    }
  }
  return copy;
}

std::vector<Tensor> CarriedState::advance(FunctionState& function,
                                          const std::vector<Tensor>& inputs,
                                          const RunOptions& options) {
  if (types_ == nullptr) {
    return function.run(inputs, options);
  }
  if (!std::ranges::all_of(values_, [](const Tensor& value) { return static_cast<bool>(value); })) {
    return begin(function, inputs, options);
  }

  std::vector<Tensor> outputs = function.advance(inputs, values_, options);
  keep(function, values_, outputs);
  return outputs;
}

void CarriedState::complete(const FunctionState& function, std::vector<ValueType>& types) const {
  if (types_ == nullptr) {
    return;
  }

  for (size_t pair = 0; pair < values_.size(); ++pair) {
    if (const Tensor& value = values_[pair] ? values_[pair] : pairs()[pair].start) {
      types[types_->places()[pair].input] = type_of(value, pairs()[pair].type.name);
    }
  }
  function.state_types()->complete(types, unset_pairs());
}

std::vector<Tensor> CarriedState::started(const FunctionState& function,
                                          const std::vector<Tensor>& inputs) const {
  std::vector<ValueType> types = function.graph().inputs;
  for (size_t input = 0; input < inputs.size(); ++input) {
    if (inputs[input]) {
      types[input] = type_of(inputs[input], types[input].name);
    }
  }
  std::vector<std::string> warnings;
  check_input_types(function.graph(), types, warnings);
  complete(function, types);

  std::vector<Tensor> state = values_;
  for (size_t pair = 0; pair < state.size(); ++pair) {
    const ValueType& type = types[types_->places()[pair].input];
    if (!state[pair]) {
      state[pair] = pairs()[pair].start ? copy_on(state_of(pairs()[pair].start), *device_)
                                        : zeros_on(*device_, type.dtype, type.shape.known());
    }
  }
  return state;
}

std::vector<Tensor> CarriedState::begin(FunctionState& function, const std::vector<Tensor>& inputs,
                                        const RunOptions& options) {
  std::vector<Tensor> state = started(function, inputs);
  std::vector<Tensor> outputs = function.advance(inputs, state, options);

  // A size that the call has changed grows. If its name misled, it must start again from 0.
  std::vector<int> row_axes = row_axes_;
  bool must_repeat = false;
  for (const size_t index : unset_pairs()) {
    const StateTypes::Pair& pair = pairs()[index];
    const TensorState& next = state_of(outputs[types_->places()[index].output]);
    sdk::Extents sizes(sizes_of(state_of(state[index])));
    const bool may_follow = next.rank == sizes.size() && is_of_type(next, pair.type);
    for (int axis = 0; may_follow && axis < next.rank; ++axis) {
      const bool slides = !pair.sizes.empty() && pair.sizes[axis].kind == StartKind::window;
      if (sizes[axis] == next.shape[axis] || slides) {
        continue;
      }
      row_axes[index] = axis;
      if (std::exchange(sizes[axis], 0) > 0) {
        state[index] = zeros_on(*device_, dtype_of(next), sizes);
        must_repeat = true;
      }
    }
  }
  if (must_repeat) {
    outputs = function.advance(inputs, state, options);
  }

  keep(function, state, outputs);
  row_axes_ = std::move(row_axes);
  return outputs;
}

void CarriedState::keep(const FunctionState& function, std::span<const Tensor> past,
                        std::vector<Tensor>& outputs) {
  // A device may report a failure of the run only now.
  device_->synchronize();

  std::vector<Tensor> next;
  std::vector<bool> has_changed = has_changed_;
  std::vector<bool> is_taken(outputs.size(), false);
  for (size_t pair = 0; pair < past.size(); ++pair) {
    const size_t output = types_->places()[pair].output;
    TensorState& value = state_of(outputs[output]);
    const TensorState& old = state_of(past[pair]);
    if (!is_of_type(value, pairs()[pair].type) || value.rank != old.rank) {
      reject(
          "the output {} cannot be the next value of the input {}\nit is {}, and the input is {}",
          quote(function.graph().outputs[output].name), quote(pairs()[pair].type.name),
          type_text(value), type_text(old));
    }

    has_changed[pair] = has_changed[pair] || !is_same_view(value, old);
    next.push_back(is_taken[output] ? copy_on(value, *device_) : outputs[output]);
    is_taken[output] = true;
  }

  for (const StatePlaces& places : types_->places()) {
    outputs[places.output] = {};
  }
  values_ = std::move(next);
  has_changed_ = std::move(has_changed);
}

NamedTensors CarriedState::read() const {
  NamedTensors state;
  for (size_t index = 0; index < values_.size(); ++index) {
    const StateTypes::Pair& pair = pairs()[index];
    if (const Tensor& value = values_[index] ? values_[index] : pair.start) {
      Access::entries(state).emplace_back(pair.type.name, copy_on(state_of(value), *device_));
    } else if (const std::optional<sdk::Extents> sizes = sure_start(pair)) {
      Access::entries(state).emplace_back(pair.type.name,
                                          zeros_on(*device_, pair.type.dtype, *sizes));
    }
  }
  return state;
}

void CarriedState::set(const NamedTensors& values) {
  std::vector<std::string> names;
  for (const StateTypes::Pair& pair : pairs()) {
    names.push_back(pair.type.name);
  }

  CarriedState changed = *this;
  for (const auto& [name, tensor] : values) {
    const size_t pair = std::ranges::find(names, name) - names.begin();
    if (pair == names.size()) {
      reject("the session has no state {}{}", quote(name), suggest(name, names, "parts"));
    }

    TensorState& value = real_state_of(tensor);
    const ValueType& type = pairs()[pair].type;
    if (!is_of_type(value, type)) {
      reject("the state {} must be {}, but is given as {}", quote(name),
             type_text(type.dtype, type.shape), type_text(value));
    }
    changed.values_[pair] = copy_on(value, *device_);
    changed.has_changed_[pair] = false;
    if (row_axes_[pair] >= value.rank) {
      changed.row_axes_[pair] = kFixed;
    }
  }
  *this = std::move(changed);
}

void CarriedState::reset() {
  std::ranges::fill(values_, Tensor());
  has_changed_.assign(values_.size(), false);
}

int64_t CarriedState::length() const {
  int64_t longest = 0;
  for (size_t pair = 0; pair < values_.size(); ++pair) {
    const Tensor& value = values_[pair] ? values_[pair] : pairs()[pair].start;
    if (value && row_axes_[pair] != kFixed) {
      longest = std::max(longest, state_of(value).shape[row_axes_[pair]]);
    }
  }
  return longest;
}

void CarriedState::truncate(int64_t length) {
  const int64_t whole = this->length();
  if (length < 0 || length > whole) {
    reject("the state has the length {}, and cannot be cut back to {}", whole, length);
  }

  std::vector<Tensor> cut = values_;
  for (size_t pair = 0; pair < cut.size(); ++pair) {
    const std::string& name = pairs()[pair].type.name;
    const int axis = row_axes_[pair];
    if (axis == kFixed && has_changed_[pair]) {
      reject(
          "the state {} does not keep all its rows, so it cannot be cut back\ncopy the session, or "
          "reset it",
          quote(name));
    }
    if (!cut[pair] && pairs()[pair].start) {
      cut[pair] = copy_on(state_of(pairs()[pair].start), *device_);
    }
    if (axis == kFixed || !cut[pair]) {
      continue;
    }

    TensorState& value = state_of(cut[pair]);
    if (value.shape[axis] != whole) {
      reject("the state cannot be cut back, as {} has the length {}, and another part {}",
             quote(name), value.shape[axis], whole);
    }
    cut[pair] = first_rows(value, axis, length);
  }
  values_ = std::move(cut);
}

}  // namespace tenon::detail
