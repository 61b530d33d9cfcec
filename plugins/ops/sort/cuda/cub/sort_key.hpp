/// Turns elements into keys for a radix sort. Both the host and NVRTC compile this file.
#pragma once

#ifndef __CUDACC_RTC__
#include <cstdint>
#include <tenon/sdk/dtype.hpp>
#endif

namespace tenon::sort {

/// Maps the bits of an element to an unsigned number of its width, whose rising order is the wanted
/// one. Both zeros get one key, and so does every NaN, which counts as the greatest.
struct KeyMapping {
  uint64_t ones;      ///< Every bit of an element.
  uint64_t sign;      ///< Its sign bit, if it has one.
  uint64_t infinity;  ///< The bits of a float's infinity, and otherwise 0.
  uint64_t reversal;  ///< `ones` if the largest come first, and otherwise 0.

  [[nodiscard]] constexpr uint64_t key(uint64_t bits) const {
    if (infinity == 0) {
      return bits ^ sign ^ reversal;
    }

    const uint64_t magnitude = bits & ~sign;
    const uint64_t rising = (bits & sign) != 0 ? sign - magnitude : sign + magnitude;
    return (magnitude > infinity ? ones : rising) ^ reversal;
  }
};

#ifndef __CUDACC_RTC__
constexpr uint64_t infinity_bits(sdk::DType dtype) {
  switch (dtype) {
    case sdk::DType::float16:
      return 0x7C00;
    case sdk::DType::bfloat16:
      return 0x7F80;
    case sdk::DType::float32:
      return 0x7F80'0000;
    case sdk::DType::float64:
      return 0x7FF0'0000'0000'0000;
    default:
      return 0;
  }
}

inline KeyMapping key_mapping(sdk::DType dtype, bool largest_first) {
  const uint64_t top = uint64_t{1} << ((8 * element_bytes(dtype)) - 1);
  const uint64_t ones = top | (top - 1);
  return {.ones = ones,
          .sign = sdk::kSigned.contains(dtype) || sdk::kFloats.contains(dtype) ? top : 0,
          .infinity = infinity_bits(dtype),
          .reversal = largest_first ? ones : 0};
}
#endif

}  // namespace tenon::sort
