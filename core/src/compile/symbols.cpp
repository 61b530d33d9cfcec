#include "compile/symbols.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "call/abstract_call.hpp"
#include "tensor/tensor_state.hpp"

namespace tenon::detail {
namespace {

/// Sizes of 0 and 1 empty, broadcast and copy, so no symbolic size stands for one.
constexpr Interval kOrdinarySize{.lowest = 2, .highest = kAnySize.highest};

/// Hears the elements that a hook states.
class ContentsListener final : public ShapeListener {
 public:
  void refine_input(int /*input*/, Sizes /*shape*/) override {}
  TenonDim data_dependent_size(int /*key*/, TenonDim /*upper_bound*/) override {
    return TENON_DIM_UNKNOWN;
  }
  void set_contents(int output, Sizes elements) override {
    stated[output].assign(elements.begin(), elements.end());
  }

  std::map<int, std::vector<TenonDim>> stated;
};

std::vector<Fact> run_hooks(const HookCall& given) {
  SmallVector<TenonTensor> headers(given.inputs.size());
  SmallVector<const TenonTensor*> operands(given.inputs.size(), nullptr);
  for (size_t index = 0; index < operands.size(); ++index) {
    if (const auto& input = given.inputs[index]) {
      operands[index] = &(headers[index] = input->fact.header());
    }
  }

  AbstractCall call(*given.op, given.attributes->slots(), span_of(operands), given.output_count);
  call.infer_dtypes();
  for (size_t index = 0; index < operands.size(); ++index) {
    const auto& input = given.inputs[index];
    if (input && input->elements) {
      call.contents.read(index, state_of(input->elements), given.op->input_slot(index).contents);
    } else if (input && input->fact.contents) {
      call.contents.point_at(index, input->fact.contents->data());
    }
  }
  ContentsListener listener;
  call.infer_shapes(given.follows_sizes ? &listener : nullptr);

  std::vector<Fact> outputs;
  for (const TenonTensor* type : outputs_of(call.operands())) {
    outputs.push_back(Fact::of(*type));
  }
  for (auto& [output, elements] : listener.stated) {
    const TenonTensor& type = call.output(output);
    if (is_small_integers(type) && checked_product(sizes_of(type)) == std::ssize(elements)) {
      outputs[output].contents = std::move(elements);
    }
  }
  return outputs;
}

Digest key_of(const HookCall& call) {
  Digest key = digest_of(call.attributes->slots())
                   .add_address(call.op)
                   .add(call.output_count)
                   .add(call.follows_sizes ? 1 : 0);
  for (const auto& input : call.inputs) {
    key.add(input ? digest_of(input->fact) : Digest());
    key.add(input && input->elements ? digest_of_elements(state_of(input->elements)) : Digest());
  }
  return key;
}

}  // namespace

void give_up_symbols() { raise(ErrorCode::unsupported, "a size is needed as a number"); }

Symbols::Symbols(Inputs inputs, const Variation& variation) {
  dims_.keep_symbols_free();
  for (size_t input = 0; input < inputs.size(); ++input) {
    Fact& fact = inputs_.emplace_back(Fact::of(*inputs[input]));
    for (size_t axis = 0; axis < fact.dims.size(); ++axis) {
      if (variation.has_varied(input, axis)) {
        fact.dims[axis] = size_for(fact.dims[axis], TENON_DIM_UNKNOWN);
      }
    }
  }
}

TenonDim Symbols::size_for(TenonDim number, TenonDim found) {
  if (!kOrdinarySize.contains(number) || found == number) {
    return number;
  }

  const auto [entry, is_new] = sizes_by_number_.try_emplace(number, found);
  if (is_new && evaluate(found, first_) != number) {
    entry->second = dims_.make_symbol(format("size{}", first_.size()),
                                      DimStore::Origin::named_input, kOrdinarySize);
    first_[entry->second] = number;
  }
  return entry->second;
}

Fact Symbols::settle(const Fact& actual, const Fact& found) {
  Fact fact = actual;
  for (int axis = 0; axis < fact.rank; ++axis) {
    fact.dims[axis] =
        size_for(actual.dims[axis], found.rank == fact.rank ? found.dims[axis] : TENON_DIM_UNKNOWN);
  }
  if (!fact.contents || !std::ranges::all_of(*fact.contents, is_known) ||
      !is_concrete(fact.header())) {
    fact.contents.reset();
    return fact;
  }

  const bool has_found = found.contents && found.contents->size() == fact.contents->size();
  for (size_t index = 0; index < fact.contents->size(); ++index) {
    TenonDim& element = (*fact.contents)[index];
    const TenonDim expression = has_found ? (*found.contents)[index] : TENON_DIM_UNKNOWN;
    element =
        evaluate(expression, first_) == element ? expression : size_for(element, TENON_DIM_UNKNOWN);
  }
  return fact;
}

const std::vector<Fact>& Symbols::infer(HookCall call) {
  const Digest key = key_of(call);
  if (const auto noted = call_places_.find(key); noted != call_places_.end()) {
    return calls_[noted->second].outputs;
  }

  const std::vector<Fact> found = run_hooks(call);
  std::vector<Fact> outputs = run_hooks(evaluate(call, first_));
  for (size_t output = 0; output < outputs.size(); ++output) {
    outputs[output] = settle(outputs[output], found[output]);
  }

  call_places_[key] = calls_.size();
  calls_.push_back({.call = std::move(call), .outputs = std::move(outputs)});
  return calls_.back().outputs;
}

bool Symbols::assume_order(TenonDim left, TenonDim right) {
  const TenonDim first_left = evaluate(left, first_);
  const TenonDim first_right = evaluate(right, first_);
  if (!is_known(first_left) || !is_known(first_right)) {
    give_up_symbols();
  }
  orders_.push_back({.left = left, .right = right, .is_less = first_left < first_right});
  return orders_.back().is_less;
}

TenonDim Symbols::evaluate(TenonDim dim, const Numbers& numbers) const {
  return dims_.translate(dim, DimStore::current(),
                         [&numbers](TenonDim symbol) { return numbers.at(symbol); });
}

Fact Symbols::evaluate(Fact fact, const Numbers& numbers) const {
  const auto number_of = [&](TenonDim dim) { return evaluate(dim, numbers); };
  std::ranges::transform(fact.dims, fact.dims.begin(), number_of);
  if (fact.contents) {
    std::ranges::transform(*fact.contents, fact.contents->begin(), number_of);
  }
  return fact;
}

HookCall Symbols::evaluate(HookCall call, const Numbers& numbers) const {
  for (auto& input : call.inputs) {
    if (input) {
      input->fact = evaluate(std::move(input->fact), numbers);
    }
  }
  return call;
}

bool Symbols::match(TenonDim dim, TenonDim number, Numbers& numbers) const {
  if (first_.contains(dim) && numbers.emplace(dim, number).second) {
    return kOrdinarySize.contains(number);
  }
  return evaluate(dim, numbers) == number && (is_known(number) || dim == number);
}

bool Symbols::match(const Fact& assumed, const Fact& actual, Numbers& numbers) const {
  const auto matches = [&](TenonDim dim, TenonDim number) { return match(dim, number, numbers); };
  const auto size_matches = [&](TenonDim dim, TenonDim number) {
    return matches(dim, number) && (!is_symbolic(dim) || kOrdinarySize.contains(number));
  };
  return assumed.dtype == actual.dtype && assumed.rank == actual.rank &&
         std::ranges::equal(assumed.dims, actual.dims, size_matches) &&
         (!assumed.contents ||
          (actual.contents && std::ranges::equal(*assumed.contents, *actual.contents, matches)));
}

std::optional<Numbers> Symbols::numbers_for(Inputs inputs) const {
  Numbers numbers;
  const auto matches = [&](const Fact& assumed, const Fact& actual) {
    return match(assumed, actual, numbers);
  };
  const auto holds = [&](const NotedCall& noted) {
    return std::ranges::equal(noted.outputs, run_hooks(evaluate(noted.call, numbers)), matches);
  };
  const auto is_kept = [&](const Order& order) {
    const TenonDim left = evaluate(order.left, numbers);
    const TenonDim right = evaluate(order.right, numbers);
    return is_known(left) && is_known(right) && (left < right) == order.is_less;
  };

  const auto fact_of = [](const TenonTensor* input) { return Fact::of(*input); };
  if (!std::ranges::equal(inputs_, inputs, matches, {}, fact_of) ||
      !std::ranges::all_of(calls_, holds) || !std::ranges::all_of(orders_, is_kept)) {
    return std::nullopt;
  }
  return numbers;
}

}  // namespace tenon::detail
