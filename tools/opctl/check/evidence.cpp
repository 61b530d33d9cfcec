#include "opctl/check/evidence.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "opctl/check/arrays.hpp"

namespace tenon::opctl::check {
namespace {

/// Whether so many binary digits spell a finite number.
bool fits_digits(Number number, int digits) {
  int exponent = 0;
  const Number scaled = std::ldexp(std::frexp(number, &exponent), digits);
  return scaled == std::trunc(scaled);
}

/// Lists each element of an operand that repeats a few, so that they can be moved apart.
void spell_out(Operand& operand) {
  constexpr int64_t kMostElements = 20000;

  if (operand.count() <= kMostElements) {
    const Array array = Array::of(operand);
    operand.elements.resize(array.count());
    for (int64_t index = 0; index < array.count(); ++index) {
      operand.elements[index] = array.at(index);
    }
    operand.layout = operand.layout == Layout::repeated ? Layout::dense : operand.layout;
  }
}

void weigh_numbers(Evidence& evidence, const Operand& operand) {
  for (const Number number : operand.elements) {
    evidence.has_nan |= std::isnan(number);
    evidence.has_infinity |= std::isinf(number);
    if (std::isfinite(number)) {
      evidence.largest = std::max(evidence.largest, std::abs(number));
      evidence.are_all_powers_of_two &= !is_float(operand.dtype) || fits_digits(number, 1);
    }
  }
}

}  // namespace

void Evidence::add_input(const Operand& operand) {
  weigh_numbers(*this, operand);
  dtypes = dtypes | operand.dtype;
  float_inputs += is_float(operand.dtype) ? 1 : 0;
  has_pairs |= std::ranges::count(operand.shape, 2) > 0;
  most_elements = std::max(most_elements, operand.count());
}

void Evidence::add_parameter(const Operand& operand) {
  if (is_float(operand.dtype)) {
    weigh_numbers(*this, operand);
  }
}

Case with_real_defaults(const Schema& schema, Case call) {
  for (const AttributeSchema& attribute : schema.attributes) {
    if (!attribute.default_value ||
        std::ranges::count(call.settings, attribute.name, &Setting::name) > 0) {
      continue;
    }

    // A default that is infinite stands for no limit, and takes no part in the arithmetic.
    const Attribute::Value& value = attribute.default_value->value();
    if (const auto* real = std::get_if<double>(&value); real != nullptr && std::isfinite(*real)) {
      call.set({.name = attribute.name, .numbers = Operand::scalar(DType::float64, *real)});
    } else if (const auto* reals = std::get_if<std::vector<double>>(&value)) {
      call.set({.name = attribute.name,
                .numbers = Operand::list(DType::float64, {reals->begin(), reals->end()})});
    }
  }
  return call;
}

Evidence evidence_of(const Schema& schema, const Case& call, Kinship kinship) {
  Evidence evidence{.kinship = kinship,
                    .is_elementwise = schema.elementwise,
                    .has_exact_edges = schema.elementwise || schema.data_dependent};
  for (size_t index = 0; index < call.inputs.size(); ++index) {
    if (slot_of(schema, index).contents) {
      evidence.add_parameter(call.inputs[index]);
    } else if (call.inputs[index]) {
      evidence.add_input(call.inputs[index]);
    }
  }
  for (const Setting& setting : with_real_defaults(schema, call).settings) {
    evidence.add_parameter(setting.numbers);
  }
  return evidence;
}

Case Nudge::moved(const Schema& schema, const Case& call) {
  Case next = with_real_defaults(schema, call);
  for (size_t index = 0; index < next.inputs.size(); ++index) {
    move(next.inputs[index], slot_of(schema, index).contents);
  }

  // In the last turns the attributes stay, so that they cannot keep in step with the inputs.
  for (Setting& setting : next.settings) {
    const auto& range =
        std::ranges::find(schema.attributes, setting.name, &AttributeSchema::name)->range;
    if (turn_ < kTurns - 2) {
      move_parameter(setting.numbers);
    }
    for (Number& number : setting.numbers.elements) {
      number = range ? std::clamp<Number>(number, range->minimum, range->maximum) : number;
    }
  }
  return next;
}

void Nudge::move(Operand& operand, bool spares_short_numbers) {
  constexpr int kShortDigits = 8;
  constexpr Number kFewestUnits = 2;

  if (!is_float(operand.dtype)) {
    return;
  }
  if (!options_.keeps_ties) {
    spell_out(operand);
  }
  salt_ += options_.keeps_ties_across ? 0 : 1;
  for (Number& number : operand.elements) {
    if (!std::isfinite(number) || (spares_short_numbers && fits_digits(number, kShortDigits))) {
      continue;
    }

    const auto bits = std::bit_cast<uint64_t>(static_cast<double>(std::abs(number)));
    Random by_value(bits + (salt_ << 8U) + (turn_ / 2));
    Random& random = options_.keeps_ties ? by_value : random_;
    const Number units = kFewestUnits * (1 + random.fraction());
    const bool rises = random.one_in(2) == (turn_ % 2 == 0);
    number *= 1 + ((rises ? units : -units) * options_.epsilon);
  }
}

}  // namespace tenon::opctl::check
