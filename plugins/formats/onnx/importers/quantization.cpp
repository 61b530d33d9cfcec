// Integers that stand for (value - zero point) * scale.

#include <cstdint>

#include "importer.hpp"
#include "importers/steps.hpp"
#include "importers/windows.hpp"

namespace tenon::onnx_format {
namespace {

/// A scale or zero point for all of input 0, for each index of an axis or for each block of them.
Value spread_over_input(const ImportNode& node, Value parameter) {
  const Value x = node.input(0);
  const int64_t axis = node.has_attr("axis") ? node.attr<int64_t>("axis") : 1;
  const auto block = node.attr<int64_t>("block_size");
  require(block >= 0, "'block_size' must not be negative");
  if (block == 0) {
    return aligned(node, parameter, x, axis);
  }

  const Value blocks =
      node.call("floor_divide", {counted_to(node, size_of(node, x, axis)), node.integer(block)});
  return node.call("take", {parameter, blocks}, {{"axis", axis}});
}

/// Rounds to even, adds the zero point and saturates.
void emit_quantized(const ImportNode& node, Value scaled, Value zero_point, DType dtype) {
  Value whole = node.cast(node.call("round", {scaled}), DType::float32);
  if (zero_point) {
    whole = node.call("add", {whole, node.cast(zero_point, DType::float32)});
  }
  node.emit("cast", {whole}, {{"dtype", dtype}});
}

/// The dtype that an attribute names, where 0 names none.
DType dtype_or(const ImportNode& node, const char* name, DType absent) {
  return node.attr<int64_t>(name) == 0 ? absent : node.attr<DType>(name);
}

void import_quantize_linear(const ImportNode& node) {
  const Value zero_point = node.input(2);
  const DType dtype =
      dtype_or(node, "output_dtype", zero_point ? zero_point.dtype() : DType::uint8);
  const DType precision = dtype_or(node, "precision", node.input(1).dtype());

  const Value scale = spread_over_input(node, node.cast(node.input(1), precision));
  emit_quantized(node, node.call("divide", {node.cast(node.input(0), precision), scale}),
                 zero_point ? spread_over_input(node, zero_point) : Value(), dtype);
}

/// Spreads a range that includes 0 over the 256 values of a byte.
void import_dynamic_quantize_linear(const ImportNode& node) {
  constexpr double kSteps = 255;
  const Value x = node.input(0);
  const Value lowest = node.call("min", {x, Value(), node.number(0)});
  const Value highest = node.call("max", {x, Value(), node.number(0)});

  // The range may be too wide for a float, or too narrow to divide by.
  const Value span = highest - lowest;
  const Value step = node.call(
      "where", {node.call("isinf", {span}), (highest / kSteps) - (lowest / kSteps), span / kSteps});
  const Value scale =
      node.emit("where", {node.call("equal", {step, node.number(0)}), node.number(1), step}, {}, 1);

  const Value zero_point =
      node.emit("cast", {node.call("round", {-lowest / scale})}, {{"dtype", DType::uint8}}, 2);
  emit_quantized(node, x / scale, zero_point, DType::uint8);
}

void import_dequantize_linear(const ImportNode& node) {
  Value steps = node.cast(node.input(0), DType::float32);
  if (node.input(2)) {
    steps = node.call("subtract", {steps, spread_over_input(node, node.input(2))});
  }
  const Value real = node.call("multiply", {steps, spread_over_input(node, node.input(1))});
  node.emit("cast", {real}, {{"dtype", dtype_or(node, "output_dtype", node.input(1).dtype())}});
}

/// A scale or zero point for the rows of matrices: a vector has one for each row.
Value per_row(const ImportNode& node, Value parameter) {
  return parameter ? node.call("reshape", {parameter, node.call("onnx.column_sizes", {parameter})})
                   : parameter;
}

Value centered(const ImportNode& node, Value x, Value zero_point, DType dtype) {
  const Value wide = node.cast(x, dtype);
  return zero_point ? node.call("subtract", {wide, node.cast(zero_point, dtype)}) : wide;
}

Values centered_factors(const ImportNode& node, Value a, Value a_zero, Value b, Value b_zero) {
  return {centered(node, a, per_row(node, a_zero), DType::int32),
          centered(node, b, b_zero, DType::int32)};
}

void import_mat_mul_integer(const ImportNode& node) {
  node.emit("matmul",
            centered_factors(node, node.input(0), node.input(2), node.input(1), node.input(3)));
}

/// The inputs of QLinearMatMul and QLinearConv.
enum QLinearInput : uint8_t { kX, kXScale, kXZero, kW, kWScale, kWZero, kYScale, kYZero, kYBias };

void emit_requantized(const ImportNode& node, Value sums, Value x_scale, Value w_scale) {
  const Value factor = node.cast(x_scale, DType::float32) * w_scale / node.input(kYScale);
  const Value zero_point = node.input(kYZero);
  emit_quantized(node, node.call("multiply", {sums, factor}), zero_point, zero_point.dtype());
}

void import_q_linear_mat_mul(const ImportNode& node) {
  const Value sums = node.call("matmul", centered_factors(node, node.input(kX), node.input(kXZero),
                                                          node.input(kW), node.input(kWZero)));
  emit_requantized(node, sums, per_row(node, node.input(kXScale)), node.input(kWScale));
}

Arguments conv_integer_arguments(const ImportNode& node) {
  return window_arguments(node, {{"groups", node.attr<int64_t>("group")}});
}

void import_conv_integer(const ImportNode& node) {
  node.emit("onnx.conv_integer", node.inputs(), conv_integer_arguments(node));
}

void import_q_linear_conv(const ImportNode& node) {
  const Value products = node.call(
      "onnx.conv_integer", {node.input(kX), node.input(kW), node.input(kXZero), node.input(kWZero)},
      conv_integer_arguments(node));
  Value sums = node.cast(products, DType::float64);
  if (node.input(kYBias)) {
    sums = sums + aligned(node, node.input(kYBias), sums, 1);
  }
  emit_requantized(node, sums, node.input(kXScale), aligned(node, node.input(kWScale), sums, 1));
}

}  // namespace

TENON_REGISTER(plugin) {
  Importers::of(plugin)
      .add("ConvInteger", import_conv_integer)
      .add("DequantizeLinear", import_dequantize_linear)
      .add("DynamicQuantizeLinear", import_dynamic_quantize_linear)
      .add("MatMulInteger", import_mat_mul_integer)
      .add("QLinearConv", import_q_linear_conv)
      .add("QLinearMatMul", import_q_linear_mat_mul)
      .add("QuantizeLinear", import_quantize_linear);
}

}  // namespace tenon::onnx_format
