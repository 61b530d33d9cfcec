#pragma once

#include <optional>

#include "operands.hpp"

/// What the family's rewrites look for.
namespace tenon::quant {

/// Bytes that stand for (steps - zero) * scale.
struct Quantized {
  Value steps;
  Value scale;
  Value zero;

  [[nodiscard]] bool is_uniform() const {
    return scale.shape().count().is(1) && zero.shape().count().is(1);
  }
};

/// The bytes from which a value is dequantised.
inline std::optional<Quantized> dequantized_from(const RewriteContext& ctx, Value value) {
  const std::optional<Node> node = ctx.producer(value, "dequantize");
  if (!node || !kBytes.contains(node->input(0).dtype())) {
    return std::nullopt;
  }
  return Quantized{.steps = node->input(0), .scale = node->input(1), .zero = node->input(2)};
}

/// A value that broadcasts against a tensor of some rank, as a vector along one of that tensor's
/// axes. Absent if it varies along another.
inline Value along_axis(Value value, int64_t axis, int64_t rank) {
  const Shape shape = value.shape();
  const int64_t own_axis = normalize_axis(axis, rank) - (rank - shape.rank());
  for (int64_t other = 0; other < shape.rank(); ++other) {
    if (other != own_axis && !shape[other].is(1)) {
      return {};
    }
  }
  return in_shape(value, {shape.count()});
}

/// The number in a constant of one element.
inline std::optional<double> single_number(Value value) {
  return value.is_constant() && value.shape().count().is(1)
             ? std::optional(value.read().item<double>())
             : std::nullopt;
}

/// Whether a scale is one positive number, whose products with bytes are normal floats.
inline bool is_ordinary_scale(Value scale) {
  constexpr double kLimit = 0x1p100;
  const std::optional<double> number = single_number(scale);
  return number && *number > 1 / kLimit && *number < kLimit;
}

}  // namespace tenon::quant
