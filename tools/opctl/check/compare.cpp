#include "opctl/check/compare.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>

namespace tenon::opctl::check {
namespace {

double largest_finite(const Array& array) {
  double largest = 0;
  for (int64_t index = 0, count = array.count(); index < count; ++index) {
    const double magnitude = std::abs(static_cast<double>(array.at(index)));
    largest = std::isfinite(magnitude) ? std::max(largest, magnitude) : largest;
  }
  return largest;
}

bool is_near(double actual, double expected, double relative, double scale) {
  if (!std::isfinite(actual) || !std::isfinite(expected)) {
    return actual == expected || (std::isnan(actual) && std::isnan(expected));
  }
  return std::abs(actual - expected) <= relative * std::max(scale, std::abs(expected));
}

/// The index of the first element that differs between arrays of one dtype and shape.
std::optional<int64_t> first_mismatch(const Array& actual, const Array& expected,
                                      const Tolerance& tolerance) {
  const bool is_rounded = is_float(actual.dtype);
  const auto same_bytes = [&](int64_t index, int64_t count) {
    return std::memcmp(actual.element(index), expected.element(index),
                       count * element_bytes(actual.dtype)) == 0;
  };
  const int64_t count = actual.count();
  if (count == 0 || same_bytes(0, count) || (is_rounded && std::isinf(tolerance.relative))) {
    return std::nullopt;
  }

  const double scale = std::max(1.0, tolerance.spans_tensor ? largest_finite(expected) : 0);
  for (int64_t index = 0; index < count; ++index) {
    if (!same_bytes(index, 1) && !(is_rounded && is_near(static_cast<double>(actual.at(index)),
                                                         static_cast<double>(expected.at(index)),
                                                         tolerance.relative, scale))) {
      return index;
    }
  }
  return std::nullopt;
}

}  // namespace

double rounding_of(DType dtype) {
  switch (dtype) {
    case DType::float64:
      return 1e-9;
    case DType::float32:
      return 1e-4;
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

std::optional<std::string> find_difference(const Schema& schema, const Arrays& actual,
                                           const Arrays& expected, const Tolerance& tolerance) {
  if (actual.size() != expected.size()) {
    return fmt::format("the number of outputs is {} instead of {}", actual.size(), expected.size());
  }

  for (size_t output = 0; output < actual.size(); ++output) {
    const Array& found = actual[output];
    const Array& wanted = expected[output];
    if (found.dtype != wanted.dtype || found.shape != wanted.shape) {
      return fmt::format("{} is {} instead of {}", output_name(schema, output), found.type_text(),
                         wanted.type_text());
    }
    if (const std::optional<int64_t> index = first_mismatch(found, wanted, tolerance)) {
      return fmt::format("{}{} is {} instead of {}", output_name(schema, output),
                         found.place_text(*index), number_text(found.dtype, found.at(*index)),
                         number_text(wanted.dtype, wanted.at(*index)));
    }
  }
  return std::nullopt;
}

}  // namespace tenon::opctl::check
