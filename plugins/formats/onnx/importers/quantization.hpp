/// What the importers of quantised operators share.
#pragma once

#include "importer.hpp"

namespace tenon::onnx_format {

inline constexpr DTypeSet kQuantizedBytes = DType::int8 | DType::uint8;

/// A zero point, or else 0.
inline Value zero_or(const ImportNode& node, Value zero_point, DType dtype) {
  return zero_point ? zero_point : node.builder().scalar(0, dtype);
}

/// A scale or zero point for the rows of matrices: a vector has one for each row.
Value per_row(const ImportNode& node, Value parameter);

/// The level of accuracy that allows activations of one byte.
inline constexpr int64_t kByteAccuracy = 4;

/// An attribute that counts the bits of packed values.
int packed_bits(const ImportNode& node, const char* name = "bits");

/// An input in the shape that the attributes give it. Older tools wrote some as vectors.
Value input_in_shape(const ImportNode& node, size_t input, const char* name, const Shape& shape);

/// One zero point for each scale, from rows that are each filled up to whole bytes.
Value unpacked_zero_points(const ImportNode& node, Value packed, Value scales, int bits);

Value first_of_last_axis(const ImportNode& node, Value x, Value count);

/// Every second element of the last axis, from `first` on.
Value every_other(const ImportNode& node, Value x, int64_t first);

}  // namespace tenon::onnx_format
