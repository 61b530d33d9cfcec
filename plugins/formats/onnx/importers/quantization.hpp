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

}  // namespace tenon::onnx_format
