#include "opctl/check/filling.hpp"

#include <algorithm>
#include <limits>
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

}  // namespace

bool takes_indices(const Slot& slot) {
  return slot.dtypes.contains(DType::int64) && !slot.dtypes.contains(DType::float32);
}

void fill_ordinary(const Schema& schema, Case& call, Random& random) {
  constexpr int64_t kIntegerBound = 8;
  constexpr int64_t kFloatBound = 64;
  constexpr Number kFloatStep = 1.0L / 16;

  // Many functions are defined for positive numbers alone.
  const bool is_positive = random.one_in(2);
  for (const size_t index : data_inputs(schema, call)) {
    Operand& operand = call.inputs[index];
    const bool is_real = is_float(operand.dtype);
    int64_t end = is_real ? kFloatBound : kIntegerBound;
    if (operand.dtype == DType::boolean) {
      end = 2;
    } else if (index > 0 && takes_indices(slot_of(schema, index))) {
      end = index_bound(call, random);
    }
    const int64_t positive_start = is_real ? 1 : 0;
    const int64_t start = is_positive || !holds(operand.dtype, -1) ? positive_start : -end;

    operand.elements.resize(std::min(operand.count(), kLongestPeriod));
    for (Number& element : operand.elements) {
      element = (start + random.below(end - start)) * (is_real ? kFloatStep : 1);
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

}  // namespace tenon::opctl::check
