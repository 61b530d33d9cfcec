#pragma once

#include <cstdint>
#include <type_traits>

namespace tenon::elementwise {

/// A number in a type whose arithmetic cannot overflow. For an integer that is an unsigned type,
/// and one wide enough not to be promoted to int.
template <typename T>
constexpr auto wrapping(T number) {
  using Unsigned = std::conditional_t<sizeof(T) == sizeof(uint64_t), uint64_t, uint32_t>;
  return static_cast<std::conditional_t<std::is_integral_v<T>, Unsigned, T>>(number);
}

/// `number < 0`, which for an unsigned type would draw a warning.
template <typename T>
constexpr bool is_negative([[maybe_unused]] T number) {
  if constexpr (std::is_signed_v<T>) {
    return number < 0;
  } else {
    return false;
  }
}

}  // namespace tenon::elementwise
