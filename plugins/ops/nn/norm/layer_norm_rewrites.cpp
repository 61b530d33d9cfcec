// Recognises (x - mean) / sqrt(variance + epsilon), and then takes in the scale and bias after it.

#include <algorithm>
#include <optional>
#include <tenon/plugin.hpp>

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

  // The axes are distinct, so their count tells where a trailing run of them starts.
  const int64_t rank = value.rank();
  const std::vector<int64_t> axes = mean->input(1).integers();
  const int64_t first = rank - std::ssize(axes);
  const bool trail =
      std::ranges::all_of(axes, [&](int64_t axis) { return normalize_axis(axis, rank) >= first; });
  if (axes.empty() || !trail) {
    return std::nullopt;
  }
  return TrailingMean{.of = mean->input(0), .axis = first};
}

void recognise_layer_norm(RewriteContext& ctx) {
  const Value centred = ctx.input(0);
  const std::optional<Node> subtract = ctx.producer(centred, "subtract");
  const std::optional<Node> root = ctx.sole_producer(ctx.input(1), "sqrt");
  const std::optional<Shifted> padded = root ? as_shifted(ctx, root->input(0)) : std::nullopt;
  if (!subtract || !padded || !(padded->number >= 0)) {
    return;
  }

  const Value x = subtract->input(0);
  const std::optional<TrailingMean> mean = as_trailing_mean(ctx, subtract->input(1));
  const std::optional<TrailingMean> variance = as_trailing_mean(ctx, padded->value);
  if (!mean || !variance || mean->of != x || mean->axis != variance->axis) {
    return;
  }

  const Factors squares = factors_of(ctx, variance->of);
  if (squares.coefficient == 1 && squares.values == Values{centred, centred} &&
      have_same_type(x, ctx.output())) {
    ctx.set_output(
        0, ctx.call("layer_norm", {x}, {{"axis", mean->axis}, {"epsilon", padded->number}}));
  }
}

/// Makes the other operand of the call the input `slot` of a layer norm that has none from there
/// on.
void absorb_into_layer_norm(RewriteContext& ctx, int slot) {
  for (const int side : {0, 1}) {
    const std::optional<Node> norm = ctx.sole_producer(ctx.input(side), "layer_norm");
    if (!norm || norm->input(slot) || norm->input(2)) {
      continue;
    }

    const Value operand = ctx.input(1 - side);
    const Shape shape = norm->output().shape();
    const int64_t axis = normalize_axis(norm->attr<int64_t>("axis"), shape.rank());
    if (surely_equal(operand.shape(), shape.slice(axis, shape.rank()))) {
      Values inputs = {norm->input(0), norm->input(1), Value()};
      inputs[slot] = operand;
      ctx.set_output(0, ctx.call("layer_norm", inputs, norm->arguments()));
      return;
    }
  }
}

void absorb_layer_norm_scale(RewriteContext& ctx) { absorb_into_layer_norm(ctx, 1); }

void absorb_layer_norm_bias(RewriteContext& ctx) { absorb_into_layer_norm(ctx, 2); }

}  // namespace

TENON_REGISTER(plugin) {
  plugin.rewrite("layer_norm", "divide", recognise_layer_norm,
                 {.stage = stages::kRecognition, .takes_symbols = true});
  plugin.rewrite("layer_norm_scale", "multiply", absorb_layer_norm_scale,
                 {.stage = stages::kRecognition, .takes_symbols = true});
  plugin.rewrite("layer_norm_bias", "add", absorb_layer_norm_bias,
                 {.stage = stages::kRecognition, .takes_symbols = true});
}

}  // namespace tenon::nn
