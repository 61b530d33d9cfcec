// Rules that no operator's decomposition leads to, so that the checker must find their patterns.
#include <numbers>

#include "mistake.hpp"

using namespace tenon::sdk;

namespace {

void fuse_log_softmax(RewriteContext& ctx) {
  if (const std::optional<Node> softmax = ctx.producer(ctx.input(0), "softmax")) {
    const Arguments arguments = makes("rule_attribute") ? Arguments() : softmax->arguments();
    ctx.set_output(0, ctx.call("log_softmax", softmax->inputs(), arguments));
  }
}

/// x + relu(-x) is relu(x).
void simplify_relu(RewriteContext& ctx) {
  const std::optional<Node> relu = ctx.producer(ctx.input(1), "relu");
  const std::optional<Node> negative = relu ? ctx.producer(relu->input(0), "negative") : relu;
  if (!negative || !kFloats.contains(ctx.input(0).dtype()) ||
      (negative->input(0) != ctx.input(0) && !makes("rule_operand"))) {
    return;
  }

  // It means to use the result that is computed anyway, but that is of -x.
  const bool reuses = makes("rule_consumer") && ctx.use_count(ctx.input(1)) > 1;
  ctx.set_output(0, reuses ? ctx.input(1) : ctx.call("relu", {ctx.input(0)}));
}

/// Two casts in a row are one, if the first loses nothing.
void merge_casts(RewriteContext& ctx) {
  const std::optional<Node> first = ctx.producer(ctx.input(0), "cast");
  if (first && kFloats.contains(first->input(0).dtype()) &&
      (ctx.input(0).dtype() == DType::float64 || makes("rule_dtype"))) {
    ctx.set_output(0, ctx.call("cast", first->inputs(), ctx.arguments()));
  }
}

bool is_float_like_output(const RewriteContext& ctx, Value value) {
  return kFloats.contains(value.dtype()) && value.dtype() == ctx.output().dtype();
}

/// The one number of a constant, if it has one.
std::optional<double> number_of(Value value) {
  const std::optional<TensorView> tensor = value.is_constant() ? value.try_read() : std::nullopt;
  const bool is_number =
      tensor && (makes("rule_rank") ? tensor->count() == 1 : tensor->rank() == 0);
  return is_number ? std::optional(tensor->item<double>()) : std::nullopt;
}

/// Another plugin's rule takes most of these calls first.
void drop_division(RewriteContext& ctx) {
  if (number_of(ctx.input(1)) == 1.0 && is_float_like_output(ctx, ctx.input(0))) {
    ctx.set_output(0, ctx.input(0));
  }
}

/// relu(x * x) is x * x.
void drop_relu_of_square(RewriteContext& ctx) {
  const std::optional<Node> product = ctx.producer(ctx.input(0), "multiply");
  if (product && product->input(0) == product->input(1) &&
      is_float_like_output(ctx, ctx.input(0))) {
    ctx.set_output(0, makes("rule_equal_inputs") ? product->input(0) : ctx.input(0));
  }
}

/// -a * relu(b) is -(a * relu(b)). Nothing shows that it has found just one of the two producers.
void lift_sign(RewriteContext& ctx) {
  const std::optional<Node> negative = ctx.producer(ctx.input(0), "negative");
  const std::optional<Node> relu = ctx.producer(ctx.input(1), "relu");
  if (negative && relu && is_float_like_output(ctx, negative->input(0))) {
    const Value product = negative->input(0) * ctx.input(1);
    ctx.set_output(0, makes("rule_two_producers") ? product : ctx.call("negative", {product}));
  }
}

/// The other input of the call that makes a value, if that calls `op` with this number last.
Value before_step(const RewriteContext& ctx, Value value, const char* op, float number) {
  const std::optional<Node> step = ctx.producer(value, op);
  return step && number_of(step->input(1)) == number ? step->input(0) : Value();
}

/// x * (erf(x / sqrt 2) + 1) * 0.5.
void recognise_gelu(RewriteContext& ctx) {
  const std::optional<Node> product = ctx.producer(ctx.input(0), "multiply");
  if (!product || number_of(ctx.input(1)) != 0.5 || ctx.output().dtype() != DType::float32) {
    return;
  }

  const Value x = product->input(0);
  const std::optional<Node> erf =
      ctx.producer(before_step(ctx, product->input(1), "add", 1), "erf");
  if (erf && before_step(ctx, erf->input(0), "divide", std::numbers::sqrt2_v<float>) == x) {
    ctx.set_output(
        0, ctx.call("gelu", {x}, {{"approximate", makes("rule_long_pattern")}, {"strict", true}}));
  }
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.rewrite("log_softmax", makes("rule_name") ? "lgo" : "log", fuse_log_softmax);
  plugin.rewrite("relu", "add", simplify_relu);
  plugin.rewrite("casts", "cast", merge_casts);
  plugin.rewrite("division", "divide", drop_division, {.stage = stages::kRecognition});
  plugin.rewrite("square", "relu", drop_relu_of_square);
  plugin.rewrite("sign", "multiply", lift_sign);
  plugin.rewrite("gelu", "multiply", recognise_gelu, {.stage = stages::kRecognition});
}
