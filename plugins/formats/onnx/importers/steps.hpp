/// Small graphs that several importers build.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <numerics/precision.hpp>

#include "importer.hpp"
#include "known_values.hpp"

namespace tenon::onnx_format {

/// The only element of a tensor, with rank 0.
inline Value as_scalar(const ImportNode& node, Value value) {
  return is_scalar(value) ? value : node.call("reshape", {value}, {{"shape", Ints()}});
}

/// The size of one axis of `x`, with rank 0.
inline Value size_of(const ImportNode& node, Value x, int64_t axis) {
  return node.call("take", {node.call("shape", {x}), node.integer(axis)});
}

/// Has inference fail unless `x`, if it is given, has these sizes, each of rank 0.
inline void require_sizes(const ImportNode& node, Value x, const Values& sizes) {
  if (x) {
    const Value like = node.call("broadcast_to", {node.integer(0), node.call("stack", sizes)});
    static_cast<void>(node.call("match_shape", {x, like}));
  }
}

/// The numbers from 0 up to `count`.
inline Value counted_to(const ImportNode& node, Value count) {
  return node.call("arange", {node.integer(0), count, node.integer(1)});
}

/// `y` with trailing axes of size 1, so that it broadcasts against `x` from `axis` on.
inline Value aligned(const ImportNode& node, Value y, Value x, int64_t axis) {
  return node.call("reshape", {y, node.call("onnx.aligned_sizes", {y, x}, {{"axis", axis}})});
}

/// The index along one axis of each element of `x`, in a shape that broadcasts to that of `x`.
inline Value positions(const ImportNode& node, Value x, int64_t axis) {
  return aligned(node, counted_to(node, size_of(node, x, axis)), x, axis);
}

/// The axes of `x` from `first` on.
inline Value axes_from(const ImportNode& node, Value x, int64_t first) {
  return node.call("onnx.axes_or_rest", {x}, {{"first", first}});
}

/// `x` with one axis reversed.
inline Value flipped(const Builder& builder, Value x, int64_t axis) {
  return builder.call(
      "slice", {x}, {{"starts", {-1}}, {"stops", {INT64_MIN}}, {"axes", {axis}}, {"steps", {-1}}});
}

/// The ends of a dtype's range, which for a float are the infinities.
enum class Extreme : uint8_t { lowest, highest };

inline Value extreme_of(const ImportNode& node, DType dtype, Extreme which) {
  const bool lowest = which == Extreme::lowest;
  if (kFloats.contains(dtype)) {
    constexpr double kInfinity = std::numeric_limits<double>::infinity();
    return node.builder().scalar(lowest ? -kInfinity : kInfinity, dtype);
  }

  Value value;
  visit_dtype<kAllDTypes.without(kFloats)>(dtype, [&]<typename T>() {
    const T element = lowest ? std::numeric_limits<T>::min() : std::numeric_limits<T>::max();
    value = node.builder().constant(dtype, {}, &element);
  });
  return value;
}

/// An input, with float32 in place of a 16-bit float, for a formula of several steps.
inline Value wide_input(const ImportNode& node, size_t index = 0) {
  const Value x = node.input(index);
  return x && kHalves.contains(x.dtype())
             ? node.call("onnx.recast", {x}, {{"dtype", DType::float32}})
             : x;
}

/// Makes a value that may be wider than the node's input 0 its result.
inline void emit_rounded(const ImportNode& node, Value result) {
  const bool narrows = kHalves.contains(node.dtype()) && result.dtype() == DType::float32;
  node.emit(narrows ? "onnx.recast" : "cast", {result}, {{"dtype", node.dtype()}});
}

/// Emits an operator whose result may be wider than the node's input 0, in that input's dtype.
inline void emit_narrowed(const ImportNode& node, const char* op, const Values& inputs,
                          const Arguments& arguments = {}) {
  const auto is_other_float = [&](Value input) {
    return input && kFloats.contains(input.dtype()) && input.dtype() != node.dtype();
  };
  if (kFloats.contains(node.dtype()) && std::ranges::none_of(inputs, is_other_float)) {
    node.emit(op, inputs, arguments);
  } else {
    emit_rounded(node, node.call(op, inputs, arguments));
  }
}

}  // namespace tenon::onnx_format
