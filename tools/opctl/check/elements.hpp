/// Elements of any dtype, as numbers, bytes and text.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <tenon/core/dtype.hpp>

namespace tenon::opctl::check {

/// Holds any element exactly, the 64-bit integers included.
using Number = long double;

inline bool is_float(DType dtype) { return sdk::kFloats.contains(dtype); }
inline bool is_integer(DType dtype) { return sdk::kIntegers.contains(dtype); }

/// The ends of an integer or bool dtype.
Number lowest_of(DType dtype);
Number highest_of(DType dtype);

/// Whether a dtype has this number. A float has them all, to rounding.
bool holds(DType dtype, Number number);

/// `number` must be one that the dtype holds.
void encode(DType dtype, Number number, std::byte* element);
Number decode(DType dtype, const std::byte* element);

/// As an example writes it: "true", "3", "3." or "nan".
std::string number_text(DType dtype, Number number);

}  // namespace tenon::opctl::check
