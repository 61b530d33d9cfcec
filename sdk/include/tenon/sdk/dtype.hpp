#pragma once

#include <tenon/abi.h>

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <tenon/sdk/failure.hpp>
#include <tenon/sdk/half.hpp>
#include <type_traits>

namespace tenon::sdk {

/// An element type.
enum class DType : TenonDType {
  unknown = TENON_DTYPE_UNKNOWN,
  boolean = TENON_BOOL,
  int8 = TENON_INT8,
  int16 = TENON_INT16,
  int32 = TENON_INT32,
  int64 = TENON_INT64,
  uint8 = TENON_UINT8,
  uint16 = TENON_UINT16,
  uint32 = TENON_UINT32,
  uint64 = TENON_UINT64,
  float16 = TENON_FLOAT16,
  bfloat16 = TENON_BFLOAT16,
  float32 = TENON_FLOAT32,
  float64 = TENON_FLOAT64,
};

/// Every dtype that this header knows.
inline constexpr std::array kDTypes = {
    DType::boolean,  DType::int8,    DType::int16,  DType::int32,  DType::int64,
    DType::uint8,    DType::uint16,  DType::uint32, DType::uint64, DType::float16,
    DType::bfloat16, DType::float32, DType::float64};

/// A set of dtypes. A dtype converts to the set of itself, and `|` joins sets.
struct DTypeSet {
  TenonDTypeSet bits = 0;

  constexpr DTypeSet() = default;

  constexpr DTypeSet(DType dtype) : bits(TENON_DTYPE_BIT(static_cast<unsigned>(dtype))) {}

  [[nodiscard]] static constexpr DTypeSet from_bits(TenonDTypeSet bits) {
    DTypeSet set;
    set.bits = bits;
    return set;
  }

  [[nodiscard]] constexpr bool contains(DType dtype) const {
    return (bits & DTypeSet(dtype).bits) != 0;
  }

  [[nodiscard]] constexpr DTypeSet without(DTypeSet other) const {
    return from_bits(bits & ~other.bits);
  }

  constexpr bool operator==(const DTypeSet&) const = default;
};

constexpr DTypeSet operator|(DTypeSet left, DTypeSet right) {
  return DTypeSet::from_bits(left.bits | right.bits);
}

constexpr DTypeSet operator|(DType left, DType right) { return DTypeSet(left) | DTypeSet(right); }

inline constexpr DTypeSet kSigned = DType::int8 | DType::int16 | DType::int32 | DType::int64;
inline constexpr DTypeSet kUnsigned = DType::uint8 | DType::uint16 | DType::uint32 | DType::uint64;
inline constexpr DTypeSet kIntegers = kSigned | kUnsigned;
inline constexpr DTypeSet kHalves = DType::float16 | DType::bfloat16;
inline constexpr DTypeSet kFloats = kHalves | DType::float32 | DType::float64;
inline constexpr DTypeSet kNumbers = kIntegers | kFloats;
inline constexpr DTypeSet kAllDTypes = kNumbers | DType::boolean;

/// The size of one element.
constexpr int64_t element_bytes(DType dtype) {
  constexpr std::array<int8_t, kDTypes.size() + 1> kBytes = {0, 1, 1, 2, 4, 8, 1,
                                                             2, 4, 8, 2, 2, 4, 8};
  return kBytes[static_cast<size_t>(dtype)];
}

/// NumPy's name for a dtype.
constexpr std::string_view name_of(DType dtype) {
  constexpr std::array<std::string_view, kDTypes.size() + 1> kNames = {
      "unknown", "bool",   "int8",   "int16",   "int32",    "int64",   "uint8",
      "uint16",  "uint32", "uint64", "float16", "bfloat16", "float32", "float64"};
  const auto index = static_cast<size_t>(dtype);
  return kNames[index < kNames.size() ? index : 0];
}

inline void append_text(std::string& text, DType dtype) { text += name_of(dtype); }

/// The dtype of a C++ element type.
template <typename T>
consteval DType dtype_of() {
  if constexpr (std::is_same_v<T, bool>) {
    return DType::boolean;
  } else if constexpr (std::is_integral_v<T>) {
    const int first = std::is_signed_v<T> ? TENON_INT8 : TENON_UINT8;
    return static_cast<DType>(first + std::countr_zero(sizeof(T)));
  } else if constexpr (kIsHalf<T>) {
    return std::is_same_v<T, Float16> ? DType::float16 : DType::bfloat16;
  } else {
    static_assert(std::is_same_v<T, float> || std::is_same_v<T, double>, "not an element type");
    return std::is_same_v<T, float> ? DType::float32 : DType::float64;
  }
}

namespace detail {

template <DTypeSet kSet, typename Visitor, typename T, typename... Rest>
bool visit_among(DType dtype, Visitor& visitor) {
  if constexpr (kSet.contains(dtype_of<T>())) {
    if (dtype == dtype_of<T>()) {
      visitor.template operator()<T>();
      return true;
    }
  }
  if constexpr (sizeof...(Rest) > 0) {
    return visit_among<kSet, Visitor, Rest...>(dtype, visitor);
  } else {
    return false;
  }
}

}  // namespace detail

/// Calls `visitor`, a `[&]<typename T>() {...}`, with the C++ type of a dtype in `kSet`.
template <DTypeSet kSet = kAllDTypes, typename Visitor>
void visit_dtype(DType dtype, Visitor visitor) {
  if (!detail::visit_among<kSet, Visitor, float, int64_t, bool, double, int32_t, Float16, BFloat16,
                           int8_t, int16_t, uint8_t, uint16_t, uint32_t, uint64_t>(dtype,
                                                                                   visitor)) {
    unsupported("dtype ", dtype, " is not supported here");
  }
}

/// The unsigned dtype of the same size: code that only moves elements needs no other.
constexpr DType storage_dtype(DType dtype) {
  const auto bytes = static_cast<uint64_t>(element_bytes(dtype));
  return static_cast<DType>(TENON_UINT8 + std::countr_zero(bytes));
}

/// The dtype that two operands share: the Array API's within a kind, and else the higher kind's.
inline DType promote(DType left, DType right) {
  if (left == right || right == DType::boolean) {
    return left;
  }
  if (left == DType::boolean) {
    return right;
  }
  if (kFloats.contains(left) != kFloats.contains(right)) {
    return kFloats.contains(left) ? left : right;
  }
  if (kHalves.contains(left) && kHalves.contains(right)) {
    return DType::float32;
  }

  const DType wider = element_bytes(left) > element_bytes(right) ? left : right;
  if (kUnsigned.contains(left) == kUnsigned.contains(right)) {
    return wider;
  }
  if (element_bytes(left) != element_bytes(right) && kSigned.contains(wider)) {
    return wider;
  }

  const DType without_sign = kUnsigned.contains(left) ? left : right;
  require(without_sign != DType::uint64, "no dtype holds both ", left, " and ", right);
  return static_cast<DType>(static_cast<int>(without_sign) - TENON_UINT8 + TENON_INT16);
}

}  // namespace tenon::sdk
