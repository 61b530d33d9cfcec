// Integers that stand for (value - zero point) * scale.

#include "importers/quantization.hpp"

#include <cstdint>
#include <optional>

#include "importers/steps.hpp"
#include "importers/windows.hpp"

namespace tenon::onnx_format {

Value per_row(const ImportNode& node, Value parameter) {
  return parameter && !is_scalar(parameter)
             ? node.call("reshape", {parameter, node.call("onnx.column_sizes", {parameter})})
             : parameter;
}

Value first_of_last_axis(const ImportNode& node, Value x, Value count) {
  return node.call("slice", {x, node.integers({0}), count, node.integers({-1})});
}

int packed_bits(const ImportNode& node, const char* name) {
  const auto bits = node.attr<int64_t>(name);
  require(bits == 2 || bits == 4 || bits == 8, "'", name, "' must be 2, 4 or 8, not ", bits);
  return static_cast<int>(bits);
}

Value input_in_shape(const ImportNode& node, size_t input, const char* name, const Shape& shape) {
  const Value value = node.input(input);
  if (value.is_constant()) {
    require(surely_equal(value.shape().count(), shape.count()), "'", name, "' has the shape ",
            value.shape(), ", but the attributes make it ", shape);
    if (surely_equal(value.shape(), shape)) {
      return value;
    }
  }
  return node.call("reshape", {value, node.integers(shape.extents())});
}

Value unpacked_zero_points(const ImportNode& node, Value packed, Value scales, int bits) {
  if (packed.is_constant() && scales.is_constant()) {
    const Shape rows = scales.shape().with_size(-1, ceil_divide(scales.shape().at(-1) * bits, 8));
    require(surely_equal(packed.shape(), rows), "'zero_points' has the shape ", packed.shape(),
            ", but the scales make it ", rows);
  }
  const Value count = node.call("take", {node.call("shape", {scales}), node.integers({-1})});
  return first_of_last_axis(node, node.call("unpack_bits", {packed}, {{"bits", bits}}), count);
}

Value every_other(const ImportNode& node, Value x, int64_t first) {
  return node.call("slice", {x},
                   {{"starts", {first}}, {"stops", {INT64_MAX}}, {"axes", {-1}}, {"steps", {2}}});
}

namespace {

/// A scale or zero point for all of input 0, for each index of an axis or for each block of them.
Value spread_over_input(const ImportNode& node, Value parameter) {
  const Value x = node.input(0);
  const int64_t axis = node.has_attr("axis") ? node.attr<int64_t>("axis") : 1;
  const auto block = node.attr<int64_t>("block_size");
  require(block >= 0, "'block_size' must not be negative");
  if (is_scalar(parameter)) {
    return parameter;
  }
  return block == 0
             ? aligned(node, parameter, x, axis)
             : node.call("spread_blocks", {parameter, x}, {{"axis", axis}, {"block_size", block}});
}

/// The dtype that an attribute names, where 0 names none.
DType dtype_or(const ImportNode& node, const char* name, DType absent) {
  return node.attr<int64_t>(name) == 0 ? absent : node.attr<DType>(name);
}

/// The type of a QuantizeLinear's output, if that has less than a byte.
std::optional<NarrowType> narrow_output(const ImportNode& node) {
  const NarrowTensor* zero_point = node.narrow_input(2);
  return zero_point != nullptr ? zero_point->type
                               : NarrowType::of(node.attr<int64_t>("output_dtype"));
}

void import_quantize_linear(const ImportNode& node) {
  const std::optional<NarrowType> narrow = narrow_output(node);
  DType dtype = node.input(2) ? node.input(2).dtype() : DType::uint8;
  if (narrow) {
    dtype = narrow->is_signed ? DType::int8 : DType::uint8;
  } else {
    dtype = dtype_or(node, "output_dtype", dtype);
  }
  const Value zero_point = spread_over_input(node, zero_or(node, node.input(2), dtype));
  require(zero_point.dtype() == dtype, "'output_dtype' must be the dtype of the zero point");

  const DType precision = dtype_or(node, "precision", node.input(1).dtype());
  Value x = node.cast(node.input(0), precision);
  Value scale = spread_over_input(node, node.cast(node.input(1), precision));
  if (precision != DType::float32) {
    x = node.cast(node.call("round", {node.call("divide", {x, scale})}), DType::float32);
    scale = node.builder().scalar(1, DType::float32);
  }
  if (!narrow) {
    node.emit("quantize", {x, scale, zero_point});
    return;
  }

  const int lowest = narrow->is_signed ? -(1 << (narrow->bits - 1)) : 0;
  node.emit("clip",
            {node.call("quantize", {x, scale, zero_point}), node.builder().scalar(lowest, dtype),
             node.builder().scalar(lowest + (1 << narrow->bits) - 1, dtype)});
}

void import_dequantize_linear(const ImportNode& node) {
  const Values inputs = {node.input(0), spread_over_input(node, node.input(1)),
                         spread_over_input(node, zero_or(node, node.input(2), node.dtype()))};
  const DType dtype = dtype_or(node, "output_dtype", node.input(1).dtype());
  if (dtype == DType::float32) {
    node.emit("dequantize", inputs);
  } else {
    node.emit("cast", {node.call("dequantize", inputs)}, {{"dtype", dtype}});
  }
}

void import_dynamic_quantize_linear(const ImportNode& node) {
  node.emit_all({.op = "quantize_dynamic", .inputs = node.inputs()});
}

void import_mat_mul_integer(const ImportNode& node) {
  node.emit("quantized_matmul",
            {node.input(0), node.input(1), per_row(node, node.input(2)), node.input(3)});
}

/// The inputs of QLinearMatMul and QLinearConv.
enum QLinearInput : uint8_t { kX, kXScale, kXZero, kW, kWScale, kWZero, kYScale, kYZero, kYBias };

/// What a step of the sums is in steps of the output.
Value requantizing_scale(const ImportNode& node, Value x_scale) {
  const Value sum_scale =
      node.call("multiply", {node.cast(x_scale, DType::float32), node.input(kWScale)});
  return node.call("divide", {sum_scale, as_scalar(node, node.input(kYScale))});
}

void import_q_linear_mat_mul(const ImportNode& node) {
  node.emit("quantized_matmul",
            {node.input(kX), node.input(kW), per_row(node, node.input(kXZero)), node.input(kWZero),
             Value(), requantizing_scale(node, per_row(node, node.input(kXScale))), Value(),
             node.input(kYZero)});
}

void import_conv_integer(const ImportNode& node) {
  node.emit("onnx.conv_integer", node.inputs(),
            window_arguments(node, {{"groups", node.attr<int64_t>("group")}}));
}

void import_q_linear_conv(const ImportNode& node) {
  const Value scale = requantizing_scale(node, as_scalar(node, node.input(kXScale)));
  node.emit("quantized_conv",
            {node.input(kX), node.input(kW), node.input(kXZero), node.input(kWZero),
             node.input(kYBias), scale, Value(), node.input(kYZero)},
            window_arguments(node, {{"groups", node.attr<int64_t>("group")},
                                    {"channels_last", node.attr<bool>("channels_last")}}));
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

  constexpr DTypeSet kReals = DType::float16 | DType::float32;
  constexpr DTypeSet kSteps = kQuantizedBytes | DType::int16 | DType::uint16;
  Importers::of(plugin, kMicrosoftDomain)
      .add("DequantizeLinear", import_dequantize_linear,
           {.inputs = "x:Q x_scale:T x_zero_point?:Q",
            .attributes = "axis?:int",
            .types = {{"T", kReals}, {"Q", kSteps | DType::int32}}})
      .add("QuantizeLinear", import_quantize_linear,
           {.inputs = "x:T y_scale:T y_zero_point?:Q",
            .attributes = "axis?:int",
            .types = {{"T", kReals}, {"Q", kSteps}}})
      .add("QLinearConv", import_q_linear_conv,
           {.inputs = "x:X x_scale:float32 x_zero_point:X w:W w_scale:float32 w_zero_point:W "
                      "y_scale:float32 y_zero_point:Y B?:int32",
            .attributes = "auto_pad:string=NOTSET channels_last:int=0 dilations?:ints group:int=1 "
                          "kernel_shape?:ints pads?:ints strides?:ints",
            .types = {{"X", kQuantizedBytes}, {"W", kQuantizedBytes}, {"Y", kQuantizedBytes}}});
}

}  // namespace tenon::onnx_format
