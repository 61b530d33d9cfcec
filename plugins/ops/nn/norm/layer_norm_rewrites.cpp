// Recognises (x - mean) / sqrt(variance + epsilon), and then takes in the scale and bias after it.

#include <algorithm>
#include <optional>
#include <tenon/plugin.hpp>

#include "layer_norm.hpp"
#include "patterns/arithmetic_patterns.hpp"

namespace tenon::nn {

using namespace sdk;

namespace {

/// A mean over all axes from `axis` on, which it keeps.
struct TrailingMean {
  Value of;
  int64_t axis;
};

std::optional<TrailingMean> as_trailing_mean(const RewriteContext& ctx, Value value) {
  const std::optional<Node> mean = ctx.producer(value, "mean");
  if (!mean || !mean->input(1) || !mean->attr<bool>("keepdims")) {
    return std::nullopt;
  }

  const std::optional<int64_t> axis = first_of_trailing(mean->input(1), value.rank());
  return axis ? std::optional(TrailingMean{.of = mean->input(0), .axis = *axis}) : std::nullopt;
}

void recognise_layer_norm(RewriteContext& ctx) {
  const Value centred = ctx.input(0);
  const std::optional<Node> subtract = ctx.producer(centred, "subtract");
  const std::optional<Node> root = ctx.sole_producer(ctx.input(1), "sqrt");
  const std::optional<Spread> variance =
      subtract && root ? as_spread(ctx, root->input(0), centred) : std::nullopt;
  if (!variance) {
    return;
  }

  const Value x = subtract->input(0);
  const std::optional<TrailingMean> mean = as_trailing_mean(ctx, subtract->input(1));
  if (mean && mean->of == x && mean->axis == variance->axis && have_same_type(x, ctx.output())) {
    ctx.set_output(
        0, ctx.call("layer_norm", {x}, {{"axis", mean->axis}, {"epsilon", variance->epsilon}}));
  }
}

void absorb_layer_norm_scale(RewriteContext& ctx) { absorb_into_norm(ctx, "layer_norm", 1); }

void absorb_layer_norm_bias(RewriteContext& ctx) { absorb_into_norm(ctx, "layer_norm", 2); }

}  // namespace

std::optional<int64_t> first_of_trailing(Value axes, int64_t rank) {
  const std::vector<int64_t> numbers = axes.integers();
  const int64_t first = rank - std::ssize(numbers);
  const bool trail = std::ranges::all_of(
      numbers, [&](int64_t axis) { return normalize_axis(axis, rank) >= first; });
  return trail && !numbers.empty() ? std::optional(first) : std::nullopt;
}

std::optional<Spread> as_spread(const RewriteContext& ctx, Value value, Value x) {
  const std::optional<Shifted> padded = as_shifted(ctx, value);
  const std::optional<TrailingMean> mean =
      padded && padded->number >= 0 ? as_trailing_mean(ctx, padded->value) : std::nullopt;
  if (!mean) {
    return std::nullopt;
  }

  const Factors squares = factors_of(ctx, mean->of);
  return squares.coefficient == 1 && squares.values == Values{x, x} && have_same_type(x, mean->of)
             ? std::optional(Spread{.axis = mean->axis, .epsilon = padded->number})
             : std::nullopt;
}

void absorb_into_norm(RewriteContext& ctx, const char* op, int slot) {
  for (const int side : {0, 1}) {
    const std::optional<Node> norm = ctx.sole_producer(ctx.input(side), op);
    if (!norm || norm->input(slot) || norm->input(2)) {
      continue;
    }

    const Value operand = ctx.input(1 - side);
    const Shape shape = norm->output().shape();
    const int64_t axis = normalize_axis(norm->attr<int64_t>("axis"), shape.rank());
    if (surely_equal(operand.shape(), shape.slice(axis, shape.rank()))) {
      Values inputs = {norm->input(0), norm->input(1)};
      inputs.resize(slot + 1);
      inputs[slot] = operand;
      ctx.set_output(0, ctx.call(op, inputs, norm->arguments()));
      return;
    }
  }
}

TENON_REGISTER(plugin) {
  plugin.rewrite("layer_norm", "divide", recognise_layer_norm,
                 {.stage = stages::kRecognition, .takes_symbols = true});
  plugin.rewrite("layer_norm_scale", "multiply", absorb_layer_norm_scale,
                 {.stage = stages::kRecognition, .takes_symbols = true});
  plugin.rewrite("layer_norm_bias", "add", absorb_layer_norm_bias,
                 {.stage = stages::kRecognition, .takes_symbols = true});
}

}  // namespace tenon::nn
