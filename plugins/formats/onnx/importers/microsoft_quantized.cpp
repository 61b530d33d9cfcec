// ONNX Runtime's operators on bytes. Those without a sum of products are the float operator between
// `dequantize` and `quantize`, which fuse with it.

#include <cstdint>
#include <utility>

#include "importers/microsoft_attention.hpp"
#include "importers/quantization.hpp"
#include "importers/steps.hpp"
#include "importers/windows.hpp"

namespace tenon::onnx_format {
namespace {

/// An input that its scale and zero point follow.
Value real_input(const ImportNode& node, size_t index) {
  const Value steps = node.input(index);
  const Value zero_point = zero_or(node, node.input(index + 2), steps.dtype());
  return node.call("dequantize",
                   {steps, as_scalar(node, node.input(index + 1)), as_scalar(node, zero_point)});
}

/// Quantises the result by the scale that is input `index`, and the zero point after it.
void emit_in_steps(const ImportNode& node, Value result, size_t index, DType dtype) {
  const Value zero_point = zero_or(node, node.input(index + 1), dtype);
  node.emit("quantize", {result, as_scalar(node, node.input(index)), as_scalar(node, zero_point)});
}

using RealFunction = Value (*)(const ImportNode& node, Value x);

Importer unary_on_bytes(RealFunction function) {
  return [function](const ImportNode& node) {
    emit_in_steps(node, function(node, real_input(node, 0)), 3, node.dtype());
  };
}

Importer binary_on_bytes(const char* op) {
  return [op](const ImportNode& node) {
    emit_in_steps(node, node.call(op, {real_input(node, 0), real_input(node, 3)}), 6, node.dtype());
  };
}

Value real_sigmoid(const ImportNode& node, Value x) { return node.call("sigmoid", {x}); }

Value real_leaky_relu(const ImportNode& node, Value x) {
  const Value is_negative = node.call("less", {x, node.builder().scalar(0, DType::float32)});
  return node.call("where", {is_negative, x * node.attr<double>("alpha"), x});
}

Value real_softmax(const ImportNode& node, Value x) {
  constexpr int64_t kFirstOpsetByAxis = 13;
  const bool is_flat = node.attr<int64_t>("opset") < kFirstOpsetByAxis;
  return node.call(is_flat ? "onnx.flat_softmax" : "softmax", {x},
                   {{"axis", node.attr<int64_t>("axis")}});
}

Value real_mean(const ImportNode& node, Value x) {
  const Ints axes = node.attr<Ints>("axes");
  return node.call("mean", {x, axes.empty() ? Value() : node.integers(axes)},
                   {{"keepdims", node.attr<bool>("keepdims")}});
}

Value real_global_average(const ImportNode& node, Value x) {
  const Value axes = axes_from(node, x, 2);
  return node.call("mean", {x, node.attr<bool>("channels_last") ? axes - 1 : axes},
                   {{"keepdims", true}});
}

Arguments byte_pool_arguments(const ImportNode& node, Arguments others) {
  others.emplace_back("kernel", node.attr<Ints>("kernel_shape"));
  others.emplace_back("ceil_mode", node.attr<bool>("ceil_mode"));
  return window_arguments(node, std::move(others));
}

Value real_average_pool(const ImportNode& node, Value x) {
  return node.call(
      "average_pool", {x},
      byte_pool_arguments(node, {{"count_padding", node.attr<bool>("count_include_pad")},
                                 {"channels_last", node.attr<bool>("channels_last")}}));
}

void import_nhwc_max_pool(const ImportNode& node) {
  node.emit("max_pool", node.inputs(), byte_pool_arguments(node, {{"channels_last", true}}));
}

void import_q_linear_where(const ImportNode& node) {
  const Value chosen =
      node.call("where", {node.input(0), real_input(node, 1), real_input(node, 4)});
  emit_in_steps(node, chosen, 7, node.input(1).dtype());
}

void import_q_linear_concat(const ImportNode& node) {
  require(node.inputs().size() % 3 == 2, "each tensor needs a scale and a zero point");
  Values parts;
  for (size_t index = 2; index < node.inputs().size(); index += 3) {
    parts.push_back(real_input(node, index));
  }
  emit_in_steps(node, node.call("concat", parts, {{"axis", node.attr<int64_t>("axis")}}), 0,
                node.input(1).dtype());
}

void import_q_gemm(const ImportNode& node) {
  enum : uint8_t { kA, kAScale, kAZero, kB, kBScale, kBZero, kC, kOutputScale, kOutputZero };
  const auto matrix = [&](size_t input, const char* flag) {
    const Extents axes = node.attr<bool>(flag) ? Extents{1, 0} : Extents{0, 1};
    return node.call("transpose", {node.input(input)}, {{"axes", Ints(axes)}});
  };
  require(!node.input(kOutputScale) == !node.input(kOutputZero),
          "'y_scale' and 'y_zero_point' must be given together");

  Value scale =
      as_scalar(node, node.input(kAScale)) * node.attr<double>("alpha") * node.input(kBScale);
  if (node.input(kOutputScale)) {
    scale = scale / as_scalar(node, node.input(kOutputScale));
  }
  node.emit("quantized_matmul",
            {matrix(kA, "transA"), matrix(kB, "transB"), node.input(kAZero), node.input(kBZero),
             node.input(kC), scale, Value(), node.input(kOutputZero)});
}

void import_dynamic_quantize_mat_mul(const ImportNode& node) {
  const Values a =
      node.builder().add({.op = "quantize_dynamic", .inputs = {node.input(0)}, .output_count = 3});
  node.emit("quantized_matmul", {a[0], node.input(1), a[2], node.input(3), Value(),
                                 a[1] * node.input(2), node.input(4)});
}

void import_mat_mul_integer_to_float(const ImportNode& node) {
  const Value scale = node.call(
      "multiply", {node.cast(per_row(node, node.input(2)), DType::float32), node.input(3)});
  const Values inputs = {node.input(0), node.input(1), per_row(node, node.input(4)),
                         node.input(5), Value(),       scale,
                         node.input(6)};
  if (node.input(2).dtype() == DType::float32) {
    node.emit("quantized_matmul", inputs);
  } else {
    node.emit("cast", {node.call("quantized_matmul", inputs)}, {{"dtype", node.input(2).dtype()}});
  }
}

void import_mat_mul_integer_16(const ImportNode& node) {
  node.emit("matmul",
            {node.cast(node.input(0), DType::int32), node.cast(node.input(1), DType::int32)});
}

void import_q_attention(const ImportNode& node) {
  enum : uint8_t { kInput, kWeight, kBias, kScale, kWeightScale, kMask, kZero, kWeightZero, kPast };
  const Value scale =
      node.cast(as_scalar(node, node.input(kScale)), DType::float32) * node.input(kWeightScale);
  const Value projections =
      node.call("quantized_matmul", {node.input(kInput), node.input(kWeight), node.input(kZero),
                                     node.input(kWeightZero), Value(), scale, node.input(kBias)});
  emit_self_attention(node, node.cast(projections, node.input(kBias).dtype()), node.input(kMask),
                      node.input(kPast), Value());
}

Signature on_bytes(const char* inputs, const char* attributes = "", const char* outputs = "Y") {
  return {.inputs = inputs,
          .outputs = outputs,
          .attributes = attributes,
          .types = {{"Q", kQuantizedBytes},
                    {"W", kQuantizedBytes},
                    {"Y", kQuantizedBytes},
                    {"T", DType::float16 | DType::float32},
                    {"V", kQuantizedBytes | DType::float32}}};
}

}  // namespace

TENON_REGISTER(plugin) {
  constexpr const char* kUnary =
      "X:Q X_scale:float32 X_zero_point?:Q Y_scale:float32 Y_zero_point?:Q";
  constexpr const char* kBinary =
      "A:Q A_scale:float32 A_zero_point?:Q B:Q B_scale:float32 B_zero_point?:Q C_scale:float32 "
      "C_zero_point?:Q";

  Importers::of(plugin, kMicrosoftDomain)
      .add("DynamicQuantizeMatMul", import_dynamic_quantize_mat_mul,
           on_bytes("A:float32 B:W b_scale:float32 b_zero_point?:W bias?:float32"))
      .add("MatMulInteger16", import_mat_mul_integer_16, {.inputs = "A:int16 B:int16"})
      .add("MatMulIntegerToFloat", import_mat_mul_integer_to_float,
           on_bytes("A:Q B:W a_scale:T b_scale:T a_zero_point?:Q b_zero_point?:W bias?:T"))
      .add("NhwcMaxPool", import_nhwc_max_pool,
           on_bytes("x:Q",
                    "auto_pad:string=NOTSET ceil_mode:int=0 dilations?:ints kernel_shape:ints "
                    "pads?:ints strides?:ints"))
      .add("QAttention", import_q_attention,
           on_bytes("input:Q weight:W bias:T input_scale:T weight_scale:T mask_index?:int32 "
                    "input_zero_point?:Q weight_zero_point?:W past?:T",
                    "do_rotary?:int mask_filter_value?:float num_heads:int "
                    "past_present_share_buffer?:int scale?:float unidirectional?:int",
                    "output present?"))
      .add("QGemm", import_q_gemm,
           on_bytes("A:Q a_scale:float32 a_zero_point:Q B:W b_scale:float32 b_zero_point?:W "
                    "C?:int32 y_scale?:float32 y_zero_point?:Y",
                    "alpha:float=1 transA:int=0 transB:int=0"))
      .add("QLinearAdd", binary_on_bytes("add"), on_bytes(kBinary))
      .add("QLinearAveragePool", unary_on_bytes(real_average_pool),
           on_bytes(kUnary,
                    "auto_pad:string=NOTSET ceil_mode:int=0 channels_last:int=0 "
                    "count_include_pad:int=0 kernel_shape:ints pads?:ints strides?:ints"))
      .add("QLinearConcat", import_q_linear_concat,
           on_bytes("Y_scale:float32 Y_zero_point:Q inputs*:V", "axis:int"))
      .add("QLinearGlobalAveragePool", unary_on_bytes(real_global_average),
           on_bytes(kUnary, "channels_last:int=0"))
      .add("QLinearLeakyRelu", unary_on_bytes(real_leaky_relu),
           on_bytes(kUnary, "alpha:float=0.01"))
      .add("QLinearMul", binary_on_bytes("multiply"), on_bytes(kBinary))
      .add("QLinearReduceMean", unary_on_bytes(real_mean),
           on_bytes(kUnary, "axes:ints keepdims:int"))
      .add("QLinearSigmoid", unary_on_bytes(real_sigmoid), on_bytes(kUnary))
      .add("QLinearSoftmax", unary_on_bytes(real_softmax),
           on_bytes(kUnary, "axis:int=-1 opset:int"))
      .add("QLinearWhere", import_q_linear_where,
           on_bytes("condition:bool X:Q x_scale:float32 x_zero_point:Q Y:Q y_scale:float32 "
                    "y_zero_point:Q z_scale:float32 z_zero_point:Q"));
}

}  // namespace tenon::onnx_format
