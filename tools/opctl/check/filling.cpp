#include "opctl/check/filling.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <vector>

namespace tenon::opctl::check {
namespace {

/// Larger inputs repeat their elements. A prime, so that rows differ.
constexpr int64_t kLongestPeriod = 127;

/// A size that indices may stay below: one of the first input's, and mostly its least.
int64_t index_bound(const Case& call, Random& random) {
  const std::vector<int64_t>& sizes = call.inputs.front().shape;
  const int64_t size = sizes.empty()      ? 1
                       : random.one_in(3) ? random.pick(sizes)
                                          : *std::ranges::min_element(sizes);
  return std::clamp<int64_t>(size, 1, INT8_MAX);
}

std::vector<Number> special_numbers(DType dtype) {
  using Limits = std::numeric_limits<Number>;
  if (is_float(dtype)) {
    return {0.0L, -0.0L, 1, -1, Limits::quiet_NaN(), Limits::infinity(), -Limits::infinity(), 3e4};
  }
  return {0, 1, holds(dtype, -1) ? -1.0L : 0.0L, lowest_of(dtype), highest_of(dtype)};
}

Number magnitude_of(Floats kind, Random& random) {
  constexpr int64_t kSixteenths = 16;
  const auto power_between = [&](double low, double high) {
    return static_cast<float>(std::exp2(low + ((high - low) * random.fraction())));
  };

  switch (kind) {
    case Floats::fractions:
      return static_cast<Number>(1 + random.below(kSixteenths - 1)) / kSixteenths;
    case Floats::fine:
      return static_cast<float>(std::numbers::sqrt2 * 3 * random.fraction());
    case Floats::wide:
      return random.one_in(4) ? power_between(-10, 0) : power_between(0, 7);
    case Floats::huge:
      return power_between(7, 15.8);
    case Floats::far_above:
    case Floats::far_below:
      return static_cast<float>(1000 + (4 * random.fraction()));
    case Floats::round:
      return random.pick(std::array{0.0L, 0.25L, 0.5L, 1.0L, 2.0L, 4.0L});
    default:
      return static_cast<Number>(random.below(4 * kSixteenths)) / kSixteenths;
  }
}

/// The magnitudes of `Floats::tails` are evenly spaced, and take each sign in turn.
Number tail_at(int64_t index, Number start) {
  constexpr Number kGoldenShare = std::numbers::phi - 1;
  const int64_t pair = index / 2;
  const Number magnitude = 4 + (12 * std::fmod(start + (pair * kGoldenShare), 1.0L));
  return static_cast<float>(index % 2 == 0 ? -magnitude : magnitude);
}

void fill_integers(Operand& operand, int64_t end, bool is_positive, Random& random) {
  const int64_t start = is_positive || !holds(operand.dtype, -1) ? 0 : -end;
  operand.elements.resize(std::min(operand.count(), kLongestPeriod));
  for (Number& element : operand.elements) {
    element = start + random.below(end - start);
  }
}

}  // namespace

bool takes_indices(const Slot& slot) {
  return (slot.dtypes.contains(DType::int64) || slot.dtypes.contains(DType::int32)) &&
         !slot.dtypes.contains(DType::float32);
}

void fill_floats(Operand& operand, Floats kind, bool is_positive, Random& random) {
  using Limits = std::numeric_limits<Number>;
  constexpr int64_t kNonFiniteRarity = 12;
  constexpr Number kLeastPositive = 1.0L / 16;

  if (!is_float(operand.dtype)) {
    return;
  }
  operand.elements.resize(std::min(operand.count(), kLongestPeriod));
  if (kind == Floats::tails) {
    std::ranges::generate(operand.elements, [index = 0, start = random.fraction()]() mutable {
      return tail_at(index++, start);
    });
    return;
  }

  const bool is_signed = !is_positive && kind != Floats::fractions && kind != Floats::far_above;
  for (Number& element : operand.elements) {
    element = magnitude_of(kind, random);
    if (element == 0) {
      element = is_positive ? kLeastPositive : 0;
    } else if (kind == Floats::far_below || (is_signed && random.one_in(2))) {
      element = -element;
    }

    if (kind == Floats::with_nan && random.one_in(kNonFiniteRarity)) {
      element = Limits::quiet_NaN();
    } else if (kind == Floats::with_infinities && random.one_in(kNonFiniteRarity)) {
      element = random.one_in(4) ? Limits::infinity() : -Limits::infinity();
    }
  }
}

void fill_floats(const Schema& schema, Case& call, Floats kind, Random& random) {
  for (const size_t index : data_inputs(schema, call)) {
    fill_floats(call.inputs[index], kind, false, random);
  }
}

void fill_ordinary(const Schema& schema, Case& call, Random& random) {
  constexpr int64_t kIntegerBound = 8;
  constexpr std::array kKinds = {Floats::coarse,    Floats::coarse, Floats::coarse, Floats::coarse,
                                 Floats::fractions, Floats::fine,   Floats::fine,   Floats::wide};

  // Many functions are defined for positive numbers alone.
  const bool is_positive = random.one_in(2);
  const Floats kind = random.pick(kKinds);
  for (const size_t index : data_inputs(schema, call)) {
    Operand& operand = call.inputs[index];
    const Slot& slot = slot_of(schema, index);
    if (is_float(operand.dtype)) {
      fill_floats(operand, kind, is_positive, random);
    } else if (index > 0 && takes_indices(slot) && operand.dtype != DType::boolean) {
      fill_integers(operand, index_bound(call, random), is_positive, random);
    } else {
      // An input that takes no long integers holds quantised or packed values, whose bits all
      // count.
      const bool is_full = element_bytes(operand.dtype) == 1 &&
                           (operand.dtype == DType::boolean || !slot.dtypes.contains(DType::int64));
      const auto end =
          is_full ? static_cast<int64_t>(highest_of(operand.dtype)) + 1 : kIntegerBound;
      fill_integers(operand, end, is_positive, random);
    }
  }
}

void add_special_elements(const Schema& schema, Case& call, Random& random) {
  for (const size_t index : data_inputs(schema, call)) {
    Operand& operand = call.inputs[index];
    const std::vector<Number> specials = special_numbers(operand.dtype);
    const int64_t rarity = 1 + random.below(4);
    for (Number& element : operand.elements) {
      element = random.one_in(rarity) ? random.pick(specials) : element;
    }
  }
}

void fill_distinct(Operand& operand, Random& random) {
  constexpr Number kSpan = 100;

  operand.elements.resize(operand.count());
  Number next = 0;
  for (Number& element : operand.elements) {
    next = holds(operand.dtype, next + 1) ? next + 1 : 0;
    element = is_float(operand.dtype) ? static_cast<float>(kSpan * random.fraction()) : next;
  }
}

void fill_offsets(const Schema& schema, Case& call) {
  constexpr int64_t kMostOffsets = 2000;

  for (const size_t index : data_inputs(schema, call)) {
    const Operand& first = call.inputs.front();
    Operand& operand = call.inputs[index];
    const int64_t count = operand.count();
    if (index > 0 && takes_indices(slot_of(schema, index)) && operand.rank() == 1 && count > 1 &&
        count <= kMostOffsets && first.rank() > 0 && holds(operand.dtype, first.shape[0])) {
      operand.elements.clear();
      for (int64_t place = 0; place < count; ++place) {
        const int64_t offset = place * first.shape[0] / (count - 1);
        operand.elements.push_back(offset);
      }
    }
  }
}

Case decoy_of(const Schema& schema, Case call) {
  for (const size_t index : data_inputs(schema, call)) {
    Operand& operand = call.inputs[index];
    std::ranges::reverse(operand.elements);
    for (Number& element : operand.elements) {
      element /= is_float(operand.dtype) ? 2 : 1;
    }
  }
  return call;
}

}  // namespace tenon::opctl::check
