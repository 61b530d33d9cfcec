#include "base/number_format.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <limits>

#include "base/raise.hpp"

namespace tenon::detail {
namespace {

/// NumPy's defaults.
constexpr int kMostDecimals = 8;
constexpr double kSmallestPositional = 1e-4;
constexpr double kWidestPositionalRatio = 1e3;

/// A number cut at its point. The exponent is empty in positional notation.
struct Digits {
  std::string whole;
  std::string fraction;
  std::string exponent;
};

Digits digits_of(const std::string& text) {
  const size_t mark = std::min(text.find('e'), text.size());
  const size_t point = std::min(text.find('.'), mark);
  Digits digits{.whole = text.substr(0, point),
                .fraction = point < mark ? text.substr(point + 1, mark - point - 1) : "",
                .exponent = text.substr(mark)};
  digits.fraction.erase(digits.fraction.find_last_not_of('0') + 1);
  return digits;
}

double rounded_to(double value, DType dtype) {
  sdk::visit_dtype<sdk::kFloats>(dtype, [&]<typename T>() {
    value = static_cast<sdk::Widened<T>>(sdk::to_element<T>(value));
  });
  return value;
}

/// The fewest digits after the first with which a finite value reads back as itself.
int shortest_precision(double value, DType dtype) {
  int precision = 0;
  while (precision < std::numeric_limits<double>::max_digits10 - 1) {
    const std::string text = format("{:.{}e}", value, precision);
    double parsed = 0;
    std::from_chars(text.data(), text.data() + text.size(), parsed);
    if (rounded_to(parsed, dtype) == value) {
      break;
    }
    ++precision;
  }
  return precision;
}

Digits scientific_digits(double value, int precision) {
  return digits_of(format("{:.{}e}", value, precision));
}

Digits positional_digits(double value, DType dtype, int most_decimals) {
  const int precision = shortest_precision(value, dtype);
  const int exponent = std::stoi(scientific_digits(value, precision).exponent.substr(1));
  return digits_of(format("{:.{}f}", value, std::clamp(precision - exponent, 0, most_decimals)));
}

std::string non_finite_text(double value) {
  return std::isnan(value) ? "nan" : (value > 0 ? "inf" : "-inf");
}

/// From here on, a dtype's positional notation would show digits that it does not hold.
double largest_positional(DType dtype, double for_float64) {
  return dtype == DType::float64 ? for_float64 : (dtype == DType::float32 ? 1e6 : 1e3);
}

bool needs_scientific(std::span<const double> values, DType dtype) {
  double smallest = std::numeric_limits<double>::infinity();
  double largest = 0;
  for (const double value : values) {
    if (std::isfinite(value) && value != 0) {
      smallest = std::min(smallest, std::abs(value));
      largest = std::max(largest, std::abs(value));
    }
  }
  return largest >= largest_positional(dtype, 1e8) ||
         smallest < rounded_to(kSmallestPositional, dtype) ||
         largest / smallest > kWidestPositionalRatio;
}

}  // namespace

std::string format_scalar(double value, DType dtype) {
  if (!std::isfinite(value)) {
    return non_finite_text(value);
  }

  const double magnitude = std::abs(value);
  if (value == 0 ||
      (magnitude >= kSmallestPositional && magnitude < largest_positional(dtype, 1e16))) {
    const Digits digits = positional_digits(value, dtype, std::numeric_limits<int>::max());
    return digits.whole + "." + (digits.fraction.empty() ? "0" : digits.fraction);
  }
  return format("{:.{}e}", value, shortest_precision(value, dtype));
}

std::vector<std::string> format_aligned(std::span<const double> values, DType dtype) {
  const bool scientific = needs_scientific(values, dtype);
  size_t whole_width = 0;
  size_t fraction_width = 0;
  size_t exponent_width = 0;
  std::vector<Digits> all;
  for (const double value : values) {
    const double finite = std::isfinite(value) ? value : 0;
    const Digits& digits = all.emplace_back(
        scientific
            ? scientific_digits(finite, std::min(shortest_precision(finite, dtype), kMostDecimals))
            : positional_digits(finite, dtype, kMostDecimals));
    whole_width = std::max(whole_width, digits.whole.size());
    fraction_width = std::max(fraction_width, digits.fraction.size());
    exponent_width = std::max(exponent_width, digits.exponent.size());
  }

  std::vector<std::string> texts;
  size_t width = whole_width + 1 + fraction_width + exponent_width;
  for (size_t index = 0; index < values.size(); ++index) {
    Digits digits = all[index];
    if (!std::isfinite(values[index])) {
      width = std::max(width, texts.emplace_back(non_finite_text(values[index])).size());
      continue;
    }
    if (scientific) {
      digits = scientific_digits(values[index], static_cast<int>(fraction_width));
      digits.exponent.insert(2, exponent_width - digits.exponent.size(), '0');
    }
    digits.fraction.resize(fraction_width, scientific ? '0' : ' ');
    texts.push_back(digits.whole + "." + digits.fraction + digits.exponent);
  }

  for (std::string& text : texts) {
    text.insert(0, width - text.size(), ' ');
  }
  return texts;
}

}  // namespace tenon::detail
