#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>

namespace tenon::sdk {

/// IEEE binary16, as storage. Arithmetic goes through float, and rounds to nearest even.
struct Float16 {
  uint16_t bits;

  Float16() = default;

  explicit constexpr Float16(float value) : bits(narrow(value)) {}

  constexpr operator float() const {
    const uint32_t sign = (bits & 0x8000U) << 16U;
    const uint32_t shifted = (bits & 0x7FFFU) << 13U;
    if ((bits & 0x7C00U) == 0x7C00U) {
      return std::bit_cast<float>(sign | shifted | 0x7F800000U);
    }

    const bool subnormal = (bits & 0x7C00U) == 0;
    const float magnitude = subnormal ? static_cast<float>(bits & 0x3FFU) * 0x1p-24F
                                      : std::bit_cast<float>(shifted + kExponentShift);
    return std::bit_cast<float>(sign | std::bit_cast<uint32_t>(magnitude));
  }

 private:
  static constexpr uint32_t kExponentShift = (127U - 15U) << 23U;

  static constexpr uint16_t narrow(float value) {
    const auto word = std::bit_cast<uint32_t>(value);
    const uint32_t sign = (word >> 16U) & 0x8000U;
    const uint32_t magnitude = word & 0x7FFFFFFFU;

    if (magnitude >= std::bit_cast<uint32_t>(65536.0F)) {
      return static_cast<uint16_t>(sign | (magnitude > 0x7F800000U ? 0x7E00U : 0x7C00U));
    }
    if (magnitude < std::bit_cast<uint32_t>(0x1p-14F)) {
      // Floats just above a half are 2^-24 apart, as subnormals are, so the addition rounds.
      const float shifted = std::bit_cast<float>(magnitude) + 0.5F;
      return static_cast<uint16_t>(sign | (std::bit_cast<uint32_t>(shifted) & 0x7FFU));
    }
    const uint32_t rounded = magnitude + 0xFFFU + ((magnitude >> 13U) & 1U);
    return static_cast<uint16_t>(sign | ((rounded - kExponentShift) >> 13U));
  }
};

/// The upper half of a float, as storage. Arithmetic goes through float, and rounds to nearest
/// even.
struct BFloat16 {
  uint16_t bits;

  BFloat16() = default;

  explicit constexpr BFloat16(float value) : bits(narrow(std::bit_cast<uint32_t>(value))) {}

  constexpr operator float() const { return std::bit_cast<float>(uint32_t{bits} << 16U); }

 private:
  static constexpr uint16_t narrow(uint32_t word) {
    const bool is_nan = (word & 0x7FFFFFFFU) > 0x7F800000U;
    const uint32_t rounded = is_nan ? word | 0x400000U : word + 0x7FFFU + ((word >> 16U) & 1U);
    return static_cast<uint16_t>(rounded >> 16U);
  }
};

template <typename T>
inline constexpr bool kIsHalf = std::is_same_v<T, Float16> || std::is_same_v<T, BFloat16>;

/// The type in which arithmetic on `T` is done: float for the 16-bit floats, and otherwise `T`.
template <typename T>
using Widened = std::conditional_t<kIsHalf<T>, float, T>;

/// Turns a result into an element of type `T`, by way of `Widened<T>`.
template <typename T, typename Number>
constexpr T to_element(Number value) {
  return T(static_cast<Widened<T>>(value));
}

}  // namespace tenon::sdk
