// Turns a product or convolution of dequantised bytes into an integer one, which then takes in the
// scaling, bias and quantisation after it.

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <string>
#include <string_view>

#include "integer_schema.hpp"
#include "patterns.hpp"

namespace tenon::quant {
namespace {

/// So many products of centred bytes always fit in an int32.
constexpr int64_t kSafeDepth = INT32_MAX / (UINT8_MAX * UINT8_MAX);

/// Like `dequantized_from`, but it also looks through a transposition.
std::optional<Quantized> quantized_factor(const RewriteContext& ctx, Value value) {
  const std::optional<Node> transpose = ctx.producer(value, "transpose");
  std::optional<Quantized> factor = dequantized_from(ctx, transpose ? transpose->input(0) : value);
  if (!factor || !transpose) {
    return factor;
  }

  for (Value* part : {&factor->steps, &factor->scale, &factor->zero}) {
    Shape shape = Shape::filled(value.rank() - part->rank(), 1);
    shape.append(part->shape());
    *part = ctx.call("transpose", {in_shape(*part, shape)}, transpose->arguments());
  }
  return factor;
}

/// The inputs of an integer product, if `x` has one scale and the weights one for each column.
std::optional<Values> integer_inputs(const RewriteContext& ctx, int64_t column_axis) {
  const std::optional<Quantized> x = quantized_factor(ctx, ctx.input(0));
  const std::optional<Quantized> weight = quantized_factor(ctx, ctx.input(1));
  if (!x || !weight || !x->is_uniform() || ctx.output().dtype() != DType::float32) {
    return std::nullopt;
  }

  const Value scale = along_axis(weight->scale, column_axis, weight->steps.rank());
  const Value zero = along_axis(weight->zero, column_axis, weight->steps.rank());
  if (!scale || !zero) {
    return std::nullopt;
  }
  return Values{x->steps, weight->steps, in_shape(x->zero, {}),
                zero,     Value(),       in_shape(x->scale, {}) * scale};
}

void start_integer_matmul(RewriteContext& ctx) {
  const Shape x = ctx.input(0).shape();
  const Shape weight = ctx.input(1).shape();
  const bool is_paired = x.rank() == weight.rank() && x.rank() > 2 &&
                         surely_equal(x.slice(0, x.rank() - 2), weight.slice(0, x.rank() - 2));
  if (weight.rank() != 2 && !is_paired) {
    return;
  }

  const std::optional<Values> inputs = integer_inputs(ctx, -1);
  if (inputs && ctx.is_less(x.at(-1), kSafeDepth)) {
    ctx.set_output(0, ctx.call("quantized_matmul", *inputs));
  }
}

void start_integer_conv(RewriteContext& ctx) {
  const bool is_plain =
      !ctx.input(3) && ctx.attr<double>("low") == -INFINITY &&
      ctx.attr<double>("high") == INFINITY &&
      std::ranges::all_of(ctx.attr<Ints>("pads"), [](int64_t pad) { return pad >= 0; });
  std::optional<Values> inputs = is_plain ? integer_inputs(ctx, 0) : std::nullopt;
  if (!inputs || !ctx.is_less(ctx.input(1).shape().without_axis(0).count(), kSafeDepth)) {
    return;
  }

  inputs->push_back(ctx.input(2));
  ctx.set_output(0, ctx.call("quantized_conv", *inputs,
                             {{"strides", ctx.attr<Ints>("strides")},
                              {"dilations", ctx.attr<Ints>("dilations")},
                              {"pads", ctx.attr<Ints>("pads")},
                              {"padding", ctx.attr<std::string_view>("padding")},
                              {"groups", ctx.attr<int64_t>("groups")},
                              {"channels_last", ctx.attr<bool>("channels_last")}}));
}

/// The integer product whose only use is `value`, which has this dtype and the node's shape.
std::optional<Node> product_behind(const RewriteContext& ctx, Value value, DType dtype) {
  std::optional<Node> product = ctx.sole_producer(value, "quantized_matmul");
  if (!product) {
    product = ctx.sole_producer(value, "quantized_conv");
  }
  const bool fits = product && value.dtype() == dtype && value.rank() > 0 &&
                    surely_equal(value.shape(), ctx.output().shape());
  return fits ? product : std::nullopt;
}

Value along_columns(const Node& product, Value value) {
  const bool is_last = product.op() == "quantized_matmul" || product.attr<bool>("channels_last");
  return along_axis(value, is_last ? -1 : 1, product.output().rank());
}

void call_product(RewriteContext& ctx, const Node& product, const Values& inputs) {
  ctx.set_output(0, ctx.call(std::string(product.op()), inputs, product.arguments()));
}

/// Sets one input of a product to the other operand of a node, if that runs along columns.
bool absorb_operand(RewriteContext& ctx, const std::optional<Node>& product, ProductInput input,
                    Value operand) {
  const DType dtype = input == kOffset ? DType::int32 : DType::float32;
  const bool is_free = product && !product->input(input) && ctx.input(0).dtype() == dtype &&
                       ctx.input(1).dtype() == dtype;
  const Value vector = is_free ? along_columns(*product, operand) : Value();
  if (vector) {
    Values inputs = product_inputs(*product);
    inputs[input] = vector;
    call_product(ctx, *product, inputs);
  }
  return static_cast<bool>(vector);
}

void absorb_scale(RewriteContext& ctx) {
  for (const int side : {0, 1}) {
    const std::optional<Node> cast = ctx.sole_producer(ctx.input(side), "cast");
    if (cast && absorb_operand(ctx, product_behind(ctx, cast->input(0), DType::int32), kScale,
                               ctx.input(1 - side))) {
      return;
    }
  }
}

void absorb_bias(RewriteContext& ctx) {
  const DType dtype = ctx.output().dtype();
  for (const int side : {0, 1}) {
    if (absorb_operand(ctx, product_behind(ctx, ctx.input(side), dtype),
                       dtype == DType::int32 ? kOffset : kBias, ctx.input(1 - side))) {
      return;
    }
  }
}

bool quantizes_uniformly(const RewriteContext& ctx) {
  return kBytes.contains(ctx.output().dtype()) && ctx.input(2).shape().count().is(1) &&
         is_ordinary_scale(ctx.input(1));
}

void absorb_quantization(RewriteContext& ctx) {
  const std::optional<Node> product = product_behind(ctx, ctx.input(0), DType::float32);
  if (!product || !quantizes_uniformly(ctx)) {
    return;
  }

  Values inputs = product_inputs(*product);
  const Value step = in_shape(ctx.input(1), {});
  inputs[kScale] = inputs[kScale] / step;
  inputs[kBias] = inputs[kBias] ? inputs[kBias] / step : Value();
  inputs[kYZero] = in_shape(ctx.input(2), {});
  call_product(ctx, *product, inputs);
}

/// Whether the float32 inputs of a product are known to keep NaN from its output.
bool gives_no_nan(const Node& product) {
  return std::ranges::all_of(std::array{kScale, kBias}, [&](ProductInput input) {
    const Value value = product.input(input);
    return !value || (value.is_constant() &&
                      std::ranges::all_of(value.read().elements<float>(),
                                          [](float number) { return std::isfinite(number); }));
  });
}

/// Quantising keeps order, so bounds between it and a product can be applied to the bytes. A NaN
/// would pass the bounds and become 0, which they then move.
void bound_after_quantizing(RewriteContext& ctx) {
  std::optional<Node> bound = ctx.sole_producer(ctx.input(0), "relu");
  if (!bound) {
    bound = ctx.sole_producer(ctx.input(0), "clip");
  }
  const std::optional<Node> product =
      bound ? product_behind(ctx, bound->input(0), DType::float32) : std::nullopt;
  if (!product || !quantizes_uniformly(ctx) || !gives_no_nan(*product)) {
    return;
  }

  const auto quantized = [&](Value value) {
    return ctx.call("quantize", {value, in_shape(ctx.input(1), {}), in_shape(ctx.input(2), {})});
  };
  const auto is_number = [](Value limit) {
    return !std::isnan(single_number(limit).value_or(NAN));
  };
  if (bound->op() == "relu") {
    ctx.set_output(0, ctx.call("maximum", {quantized(bound->input(0)), ctx.input(2)}));
  } else if (is_number(bound->input(1)) && is_number(bound->input(2))) {
    ctx.set_output(0, ctx.call("clip", {quantized(bound->input(0)), quantized(bound->input(1)),
                                        quantized(bound->input(2))}));
  }
}

}  // namespace

TENON_REGISTER(plugin) {
  // These go before any rule that would fold something into the dequantised weights.
  const RewriteOptions options{.device = "cpu", .stage = stages::kCleanUp, .takes_symbols = true};
  plugin.rewrite("integer_matmul", "matmul", start_integer_matmul, options);
  plugin.rewrite("integer_conv", "conv", start_integer_conv, options);
  plugin.rewrite("integer_product_scale", "multiply", absorb_scale, options);
  plugin.rewrite("integer_product_bias", "add", absorb_bias, options);
  plugin.rewrite("integer_product_quantize", "quantize", absorb_quantization, options);
  plugin.rewrite("integer_product_bounds", "quantize", bound_after_quantizing, options);
}

}  // namespace tenon::quant
