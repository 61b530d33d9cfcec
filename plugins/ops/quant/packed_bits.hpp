#pragma once

#include <cstdint>

namespace tenon::quant {

/// One of the values that are packed in bytes, the lowest bits first.
inline int packed_value(const uint8_t* bytes, int64_t index, int bits, bool is_signed) {
  const int64_t place = index * bits;
  const int field = (bytes[place >> 3] >> (place & 7)) & ((1 << bits) - 1);
  const int sign = is_signed ? 1 << (bits - 1) : 0;
  return (field ^ sign) - sign;
}

}  // namespace tenon::quant
