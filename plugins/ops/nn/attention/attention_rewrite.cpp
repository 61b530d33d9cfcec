// Recognises softmax(query @ key * scale + mask) @ value, wherever the scale is applied.

#include <cmath>
#include <optional>
#include <tenon/plugin.hpp>

#include "patterns/arithmetic_patterns.hpp"

namespace tenon::nn {

using namespace sdk;

namespace {

/// The rank of the scores: (batch, heads, queries, keys).
constexpr int64_t kScoresRank = 4;

/// Moving a factor across a product changes where that overflows, so it must be near 1.
constexpr double kMostMovedFactor = 0x1p12;

/// The operands of the scores, as the graph has them: query @ key * scale + mask.
struct ScoreTerms {
  Value query;
  Value key;
  double scale;
  Value mask = {};
};

/// Strips a value of its factors that are numbers, and multiplies `scale` by them.
Value unscaled(const RewriteContext& ctx, Value value, double& scale) {
  const Factors factors = factors_of(ctx, value);
  const double magnitude = std::abs(factors.coefficient);
  const bool is_moderate = magnitude >= 1 / kMostMovedFactor && magnitude <= kMostMovedFactor;
  if (!is_moderate || factors.values.size() != 1 || !have_same_type(factors.values[0], value)) {
    return value;
  }
  scale *= factors.coefficient;
  return factors.values[0];
}

std::optional<ScoreTerms> as_scaled_product(const RewriteContext& ctx, Value scores) {
  double scale = 1;
  const std::optional<Node> matmul = ctx.sole_producer(unscaled(ctx, scores, scale), "matmul");
  if (!matmul) {
    return std::nullopt;
  }

  const Value query = unscaled(ctx, matmul->input(0), scale);
  const Value key = unscaled(ctx, matmul->input(1), scale);
  return ScoreTerms{.query = query, .key = key, .scale = scale};
}

std::optional<ScoreTerms> as_scores(const RewriteContext& ctx, Value scores) {
  const std::optional<Node> add = ctx.sole_producer(scores, "add");
  if (!add) {
    return as_scaled_product(ctx, scores);
  }

  for (const int side : {0, 1}) {
    std::optional<ScoreTerms> terms = as_scaled_product(ctx, add->input(side));
    if (terms && have_same_type(add->input(side), scores)) {
      terms->mask = add->input(1 - side);
      return terms;
    }
  }
  return std::nullopt;
}

/// The x of where(isnan(x), 0, x), if nothing else uses it.
Value behind_nan_guard(const RewriteContext& ctx, Value guarded) {
  const std::optional<Node> where = ctx.sole_producer(guarded, "where");
  const std::optional<Node> isnan =
      where ? ctx.sole_producer(where->input(0), "isnan") : std::nullopt;
  if (!isnan || isnan->input(0) != where->input(2) || constant_number(where->input(1)) != 0.0) {
    return {};
  }

  const Value x = where->input(2);
  return ctx.use_count(x) == 2 && have_same_type(x, guarded) ? x : Value();
}

/// Whether an operand has a matrix of its own for each of the result's.
bool has_batch_of(Value operand, Value result) {
  const int64_t batch_rank = result.rank() - 2;
  return operand.rank() == result.rank() &&
         surely_equal(operand.shape().slice(0, batch_rank), result.shape().slice(0, batch_rank));
}

void replace_with_attention(RewriteContext& ctx, const ScoreTerms& terms, bool zero_masked_rows) {
  Extents added_axes;
  for (int64_t axis = 0; axis < kScoresRank - ctx.output().rank(); ++axis) {
    added_axes.push_back(axis);
  }
  const auto on_added_axes = [&](const char* op, Value value) {
    return added_axes.empty() ? value : ctx.call(op, {value}, {{"axes", Ints(added_axes)}});
  };
  const auto arranged = [&](Value value, std::initializer_list<int64_t> axes) {
    return ctx.call("transpose", {on_added_axes("expand_dims", value)}, {{"axes", axes}});
  };

  const Value attended =
      ctx.call("attention",
               {arranged(terms.query, {0, 2, 1, 3}), arranged(terms.key, {0, 3, 1, 2}),
                arranged(ctx.input(1), {0, 2, 1, 3}), terms.mask},
               {{"scale", terms.scale}, {"zero_masked_rows", zero_masked_rows}});
  ctx.set_output(
      0, on_added_axes("squeeze", ctx.call("transpose", {attended}, {{"axes", {0, 2, 1, 3}}})));
}

void recognise_attention(RewriteContext& ctx) {
  const Value unguarded = behind_nan_guard(ctx, ctx.input(0));
  const std::optional<Node> softmax =
      unguarded ? ctx.producer(unguarded, "softmax") : ctx.sole_producer(ctx.input(0), "softmax");
  const int64_t rank = ctx.input(0).rank();
  if (!softmax || rank < 2 || rank > kScoresRank || ctx.output().rank() != rank ||
      normalize_axis(softmax->attr<int64_t>("axis"), rank) != rank - 1) {
    return;
  }

  const std::optional<ScoreTerms> terms = as_scores(ctx, softmax->input(0));
  if (terms && has_batch_of(terms->query, ctx.output()) && has_batch_of(terms->key, ctx.output()) &&
      has_batch_of(ctx.input(1), ctx.output())) {
    replace_with_attention(ctx, *terms, static_cast<bool>(unguarded));
  }
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.rewrite("attention", "matmul", recognise_attention,
                 {.stage = stages::kRecognition, .takes_symbols = true});
}

}  // namespace tenon::nn
