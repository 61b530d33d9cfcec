#include "execute/carried_state.hpp"

#include <algorithm>
#include <cstring>
#include <optional>
#include <ranges>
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

/// What stays as it is while something else grows does not grow itself, whatever its names suggest.
void note_standing(std::span<const Tensor> past, std::span<const Tensor> next,
                   std::span<History> histories) {
  const auto has_grown = [&](size_t pair) {
    const int axis = histories[pair].row_axis;
    return axis != History::kNoAxis &&
           state_of(past[pair]).shape[axis] < state_of(next[pair]).shape[axis];
  };
  const auto pairs = std::views::iota(size_t{0}, past.size());
  if (std::ranges::none_of(pairs, has_grown)) {
    return;
  }

  for (const size_t pair : pairs) {
    const History::Kind kind = histories[pair].kind;
    if ((kind == History::Kind::undecided || kind == History::Kind::declared) && !has_grown(pair)) {
      histories[pair] = {};
    }
  }
}

/// The shape that a pair starts with in any call, if it has one.
std::optional<sdk::Extents> sure_start(const StateTypes::Pair& pair) {
  sdk::Extents sizes;
  for (const StateTypes::Start& start : pair.sizes) {
    if (start.kind == StartKind::like_input || start.kind == StartKind::open ||
        start.kind == StartKind::hidden) {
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
      histories_(pairs().size()) {
  reset();
}

std::span<const StateTypes::Pair> CarriedState::pairs() const {
  return types_ == nullptr ? std::span<const StateTypes::Pair>() : types_->pairs();
}

std::vector<size_t> CarriedState::unset_pairs() const {
  std::vector<size_t> unset;
  for (size_t pair = 0; pair < values_.size(); ++pair) {
    if (!value_of(pair)) {
      unset.push_back(pair);
    }
  }
  return unset;
}

const Tensor& CarriedState::value_of(size_t pair) const {
  return values_[pair] ? values_[pair] : pairs()[pair].start;
}

CarriedState CarriedState::clone() const {
  CarriedState copy = *this;
  for (size_t pair = 0; pair < values_.size(); ++pair) {
    if (TensorState* value = Access::state(values_[pair])) {
      const int axis = histories_[pair].row_axis;
      copy.values_[pair] = axis == History::kNoAxis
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
    if (const Tensor& value = value_of(pair)) {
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
  std::vector<Tensor> outputs;
  try {
    outputs = function.advance(inputs, state, options);
  } catch (const Error& error) {
    rethrow_with_start(error, state);
  }

  // A size that the call has changed grows. If its name misled, it must start again from 0.
  bool must_repeat = false;
  for (const size_t pair : unset_pairs()) {
    const TensorState& next = state_of(outputs[types_->places()[pair].output]);
    sdk::Extents sizes(sizes_of(state_of(state[pair])));
    const bool may_follow = next.rank == sizes.size() && is_of_type(next, pairs()[pair].type);
    for (int axis = 0; may_follow && axis < next.rank; ++axis) {
      if (sizes[axis] != next.shape[axis] && std::exchange(sizes[axis], 0) > 0) {
        state[pair] = zeros_on(*device_, dtype_of(next), sizes);
        must_repeat = true;
      }
    }
  }
  if (must_repeat) {
    outputs = function.advance(inputs, state, options);
  }

  keep(function, state, outputs);
  return outputs;
}

void CarriedState::rethrow_with_start(const Error& error, std::span<const Tensor> state) const {
  for (const size_t pair : unset_pairs()) {
    if (error.code() == ErrorCode::invalid_input && is_empty(state_of(state[pair])) &&
        histories_[pair].kind == History::Kind::undecided) {
      const std::string advice = format(
          "\nthe state {} has started as {}, as the graph does not tell all its sizes: if that is "
          "wrong, set it before the first call",
          quote(pairs()[pair].type.name), type_text(state_of(state[pair])));
      throw Error(error.code(), error.what() + advice, error.op(), error.cause());
    }
  }
  throw error;
}

void CarriedState::keep(const FunctionState& function, std::span<const Tensor> past,
                        std::vector<Tensor>& outputs) {
  // A device may report a failure of the run only now.
  device_->synchronize();

  std::vector<Tensor> next;
  std::vector<History> histories = histories_;
  std::vector<bool> is_taken(outputs.size(), false);
  for (size_t pair = 0; pair < past.size(); ++pair) {
    const size_t output = types_->places()[pair].output;
    TensorState& value = state_of(outputs[output]);
    TensorState& old = state_of(past[pair]);
    if (!is_of_type(value, pairs()[pair].type) || value.rank != old.rank) {
      reject(
          "the output {} cannot be the next value of the input {}\nit is {}, and the input is {}",
          quote(function.graph().outputs[output].name), quote(pairs()[pair].type.name),
          type_text(value), type_text(old));
    }

    histories[pair] = histories[pair].after(old, value);
    next.push_back(is_taken[output] ? copy_on(value, *device_) : outputs[output]);
    is_taken[output] = true;
  }

  note_standing(past, next, histories);

  for (const StatePlaces& places : types_->places()) {
    outputs[places.output] = {};
  }
  values_ = std::move(next);
  histories_ = std::move(histories);
}

NamedTensors CarriedState::read() const {
  NamedTensors state;
  for (size_t index = 0; index < values_.size(); ++index) {
    const StateTypes::Pair& pair = pairs()[index];
    if (const Tensor& value = value_of(index)) {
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
    changed.histories_[pair] = History::of_new(pairs()[pair]);
  }
  *this = std::move(changed);
}

void CarriedState::reset() {
  std::ranges::fill(values_, Tensor());
  std::ranges::transform(pairs(), histories_.begin(), History::of_new);
}

int64_t CarriedState::length() const {
  // What is undecided counts only while nothing is known to grow.
  std::optional<int64_t> known;
  int64_t undecided = 0;
  for (size_t pair = 0; pair < values_.size(); ++pair) {
    const auto [kind, axis] = histories_[pair];
    if (value_of(pair) && axis != History::kNoAxis) {
      const int64_t rows = state_of(value_of(pair)).shape[axis];
      if (kind == History::Kind::undecided) {
        undecided = std::max(undecided, rows);
      } else {
        known = std::max(known.value_or(0), rows);
      }
    }
  }
  return known.value_or(undecided);
}

void CarriedState::truncate(int64_t length) {
  const int64_t whole = this->length();
  std::vector<Tensor> cut = values_;
  for (size_t pair = 0; pair < cut.size(); ++pair) {
    const auto [kind, axis] = histories_[pair];
    if (!value_of(pair) || kind == History::Kind::standing) {
      continue;
    }

    const std::string& name = pairs()[pair].type.name;
    if (kind == History::Kind::undecided || kind == History::Kind::rewritten) {
      reject(
          "the state {} {}, so it cannot be cut back\ngo back to a copy of the session, or reset "
          "it",
          quote(name),
          kind == History::Kind::rewritten ? "does not keep all its rows"
                                           : "has yet to show whether it grows");
    }
    const Tensor value = cut[pair] ? cut[pair] : copy_on(state_of(value_of(pair)), *device_);
    if (const int64_t rows = state_of(value).shape[axis]; rows != whole) {
      reject("the state cannot be cut back, as {} has the length {}, and another part {}",
             quote(name), rows, whole);
    }
    cut[pair] = first_rows(state_of(value), axis, std::clamp<int64_t>(length, 0, whole));
  }

  if (length < 0 || length > whole) {
    reject("the state has the length {}, and cannot be cut back to {}", whole, length);
  }
  values_ = std::move(cut);
}

}  // namespace tenon::detail
