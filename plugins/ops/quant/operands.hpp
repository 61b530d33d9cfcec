#pragma once

#include <cstdint>
#include <tenon/plugin.hpp>

/// What the family's hooks and decompositions share.
namespace tenon::quant {

using namespace sdk;

inline constexpr DTypeSet kBytes = DType::int8 | DType::uint8;

/// The dtypes of quantised values.
inline constexpr DTypeSet kSteps = kBytes | DType::int16 | DType::uint16 | DType::int32;

inline constexpr DTypeSet kNarrowFloats = kHalves | DType::float32;

/// A quotient of counts, rounded up.
constexpr int64_t pieces_of(int64_t count, int64_t piece) {
  return (count / piece) + (count % piece == 0 ? 0 : 1);
}

inline Value as_dtype(Value value, DType dtype) {
  return value.dtype() == dtype ? value : value.owner().call("cast", {value}, {{"dtype", dtype}});
}

inline Value in_shape(Value value, const Shape& shape) {
  return surely_equal(value.shape(), shape)
             ? value
             : value.owner().call("reshape", {value, value.owner().sizes(shape)});
}

/// The first `count` indices of an axis.
inline Value leading(Value value, int64_t axis, Dim count) {
  const Builder builder = value.owner();
  return surely_equal(value.shape().at(axis), count)
             ? value
             : builder.call("slice", {value, builder.sizes({0}), builder.sizes({count}),
                                      builder.sizes({axis})});
}

/// States that an input, if the call has it, broadcasts to `target`.
inline void unify_broadcast(ShapeContext& ctx, int input, const Shape& target, const char* rule) {
  if (!ctx.has_input(input) || !ctx.has_rank(input)) {
    return;
  }

  const Shape shape = ctx.input(input);
  require(shape.rank() <= target.rank(), rule, "\nits shape is ", shape);
  for (int64_t axis = -shape.rank(); axis < 0; ++axis) {
    if (surely_different(shape.at(axis), 1)) {
      ctx.unify(shape.at(axis), target.at(axis), rule, target.rank() + axis);
    }
  }
}

/// States how many elements an input has, if the call has it.
inline void unify_count(ShapeContext& ctx, int input, Dim count, const char* rule) {
  if (ctx.has_input(input) && ctx.has_rank(input)) {
    ctx.unify(ctx.input(input).count(), count, rule);
  }
}

/// The attribute "bits", of values that are packed in bytes.
inline int bits_of(const Attributes& call) {
  const int bits = call.attr<int>("bits");
  require(bits == 2 || bits == 4 || bits == 8, "'bits' must be 2, 4 or 8, not ", bits);
  return bits;
}

}  // namespace tenon::quant
