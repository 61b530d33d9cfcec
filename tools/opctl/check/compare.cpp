#include "opctl/check/compare.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace tenon::opctl::check {

double rounding_of(DType dtype) {
  switch (dtype) {
    case DType::float64:
      return 1e-9;
    case DType::float32:
      return 1e-5;
    case DType::float16:
      return 1e-2;
    case DType::bfloat16:
      return 6e-2;
    default:
      return 0;
  }
}

std::string output_name(const Schema& schema, size_t output) {
  const size_t place = std::min(output, schema.outputs.size() - 1);
  const Slot& slot = schema.outputs.at(place);
  return slot.variadic ? fmt::format("{}[{}]", slot.name, output - place) : slot.name;
}

std::vector<std::string> output_names(const Schema& schema, size_t count) {
  std::vector<std::string> names;
  while (names.size() < count) {
    names.push_back(output_name(schema, names.size()));
  }
  return names;
}

std::optional<std::string> find_type_difference(const std::vector<std::string>& names,
                                                const Arrays& actual, const Arrays& expected) {
  if (actual.size() != expected.size()) {
    return fmt::format("the number of outputs is {} instead of {}", actual.size(), expected.size());
  }
  for (size_t output = 0; output < actual.size(); ++output) {
    const Array& found = actual[output];
    const Array& wanted = expected[output];
    if (found.dtype != wanted.dtype || found.shape != wanted.shape) {
      return fmt::format("{} is {} instead of {}", names[output], found.type_text(),
                         wanted.type_text());
    }
  }
  return std::nullopt;
}

bool is_within(Number actual, Number expected, Number allowance) {
  if (!std::isfinite(actual) || !std::isfinite(expected)) {
    return actual == expected || (std::isnan(actual) && std::isnan(expected));
  }
  return std::abs(actual - expected) <= allowance;
}

std::string difference_text(const std::string& name, const Array& actual, const Array& expected,
                            int64_t index) {
  return fmt::format("{}{} is {} instead of {}", name, actual.place_text(index),
                     number_text(actual.dtype, actual.at(index)),
                     number_text(expected.dtype, expected.at(index)));
}

}  // namespace tenon::opctl::check
