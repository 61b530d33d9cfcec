// Grows a product with a constant matrix into a `linear` that takes in the operators after it.

#include <optional>
#include <string_view>
#include <tenon/plugin.hpp>

namespace tenon::linalg {

using namespace sdk;

namespace {

/// The operands of a `linear`.
struct Layer {
  Value x;
  Value weight;
  Value bias;
  Value residual;
  std::string_view activation;
  bool is_strict;
};

/// The layer whose only use is `value`, perhaps through a reshape that keeps its rows whole.
std::optional<Layer> layer_behind(const RewriteContext& ctx, Value value) {
  const std::optional<Node> reshape = ctx.sole_producer(value, "reshape");
  const std::optional<Node> linear =
      ctx.sole_producer(reshape ? reshape->input(0) : value, "linear");
  if (!linear || linear->input(3) || value.rank() == 0 ||
      !surely_equal(value.shape(), ctx.output().shape()) ||
      !surely_equal(value.shape().at(-1), linear->output().shape().at(-1))) {
    return std::nullopt;
  }

  return Layer{.x = linear->input(0),
               .weight = linear->input(1),
               .bias = linear->input(2),
               .residual = {},
               .activation = linear->attr<std::string_view>("activation"),
               .is_strict = linear->attr<bool>("strict")};
}

Value reshaped(Value value, const Shape& shape) {
  return surely_equal(value.shape(), shape)
             ? value
             : value.owner().call("reshape", {value, value.owner().sizes(shape)});
}

void replace_with(RewriteContext& ctx, const Layer& layer) {
  const Value x = reshaped(layer.x, ctx.output().shape().with_size(-1, layer.x.shape().at(-1)));
  ctx.set_output(0, ctx.call("linear", {x, layer.weight, layer.bias, layer.residual},
                             {{"activation", layer.activation}, {"strict", layer.is_strict}}));
}

void start_layer(RewriteContext& ctx) {
  const Value weight = ctx.input(1);
  if (weight.is_constant() && weight.rank() == 2 && kFloats.contains(weight.dtype())) {
    ctx.set_output(0, ctx.call("linear", ctx.inputs()));
  }
}

void absorb_addition(RewriteContext& ctx) {
  for (const int side : {0, 1}) {
    std::optional<Layer> layer = layer_behind(ctx, ctx.input(side));
    if (!layer) {
      continue;
    }

    const Value addend = ctx.input(1 - side);
    const Shape shape = addend.shape();
    const Dim features = ctx.output().shape().at(-1);
    const bool is_row = shape.rank() > 0 && surely_equal(shape.at(-1), features) &&
                        surely_equal(shape.count(), features);
    if (is_row && !layer->bias && layer->activation == "none") {
      layer->bias = reshaped(addend, {features});
    } else if (surely_equal(shape, ctx.output().shape())) {
      layer->residual = addend;
    } else {
      continue;
    }
    replace_with(ctx, *layer);
    return;
  }
}

void absorb_activation(RewriteContext& ctx) {
  std::optional<Layer> layer = layer_behind(ctx, ctx.input(0));
  if (layer && layer->activation == "none") {
    layer->activation =
        ctx.op() == "gelu" && ctx.attr<bool>("approximate") ? "gelu_tanh" : ctx.op();
    layer->is_strict = ctx.op() == "gelu" && ctx.attr<bool>("strict");
    replace_with(ctx, *layer);
  }
}

/// The 16-bit constant that a weight was widened from, before or after a transposition.
Value narrow_source(const RewriteContext& ctx, Value weight) {
  const std::optional<Node> transpose = ctx.producer(weight, "transpose");
  const std::optional<Node> cast = ctx.producer(transpose ? transpose->input(0) : weight, "cast");
  if (!cast || !kHalves.contains(cast->input(0).dtype())) {
    return {};
  }
  return transpose ? ctx.call("transpose", {cast->input(0)}, transpose->arguments())
                   : cast->input(0);
}

void keep_weight_narrow(RewriteContext& ctx) {
  Values inputs = ctx.inputs();
  if (!inputs[1].is_constant() || ctx.output().dtype() != DType::float32) {
    return;
  }
  inputs[1] = narrow_source(ctx, inputs[1]);
  if (inputs[1]) {
    ctx.set_output(0, ctx.call("widening_linear", inputs, ctx.arguments()));
  }
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.rewrite("matmul_to_linear", "matmul", start_layer,
                 {.stage = stages::kEpilogue, .takes_symbols = true});
  plugin.rewrite("linear_add", "add", absorb_addition,
                 {.stage = stages::kEpilogue, .takes_symbols = true});
  plugin.rewrite("linear_relu", "relu", absorb_activation,
                 {.stage = stages::kEpilogue, .takes_symbols = true});
  plugin.rewrite("linear_gelu", "gelu", absorb_activation,
                 {.stage = stages::kEpilogue, .takes_symbols = true});
  plugin.rewrite("widening_linear", "linear", keep_weight_narrow,
                 {.device = "cpu", .stage = stages::kJoining, .takes_symbols = true});
}

}  // namespace tenon::linalg
