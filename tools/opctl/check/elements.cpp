#include "opctl/check/elements.hpp"

#include <fmt/format.h>

#include <cmath>
#include <cstring>
#include <limits>

namespace tenon::opctl::check {

static_assert(std::numeric_limits<Number>::digits >= 64);

Number lowest_of(DType dtype) { return sdk::kSigned.contains(dtype) ? -highest_of(dtype) - 1 : 0; }

Number highest_of(DType dtype) {
  const int sign_bits = sdk::kSigned.contains(dtype) ? 1 : 0;
  const auto bits = static_cast<int>(8 * element_bytes(dtype)) - sign_bits;
  return dtype == DType::boolean ? 1 : std::ldexp(1.0L, bits) - 1;
}

bool holds(DType dtype, Number number) {
  return is_float(dtype) || (number == std::trunc(number) && number >= lowest_of(dtype) &&
                             number <= highest_of(dtype));
}

void encode(DType dtype, Number number, std::byte* element) {
  sdk::visit_dtype(dtype, [&]<typename T>() {
    const T value = sdk::to_element<T>(number);
    std::memcpy(element, &value, sizeof(T));
  });
}

Number decode(DType dtype, const std::byte* element) {
  Number number = 0;
  // A faulty kernel may leave any byte in a bool.
  sdk::visit_dtype(dtype == DType::boolean ? DType::uint8 : dtype, [&]<typename T>() {
    T value;
    std::memcpy(&value, element, sizeof(T));
    number = static_cast<sdk::Widened<T>>(value);
  });
  return number;
}

std::string number_text(DType dtype, Number number) {
  if (dtype == DType::boolean && number <= 1) {
    return number == 0 ? "false" : "true";
  }
  if (!is_float(dtype)) {
    return number < 0 ? std::to_string(static_cast<int64_t>(number))
                      : std::to_string(static_cast<uint64_t>(number));
  }
  if (std::isnan(number)) {
    return "nan";
  }

  const std::string text = dtype == DType::float64 ? fmt::to_string(static_cast<double>(number))
                                                   : fmt::to_string(static_cast<float>(number));
  return text.find_first_of(".en") == std::string::npos ? text + "." : text;
}

}  // namespace tenon::opctl::check
