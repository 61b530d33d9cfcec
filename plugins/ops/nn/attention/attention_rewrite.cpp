// Recognises softmax(query @ key) @ value, however its scores are scaled and masked in between.

#include <cmath>
#include <optional>
#include <tenon/plugin.hpp>

#include "attention.hpp"
#include "patterns/arithmetic_patterns.hpp"

namespace tenon::nn::attention {
namespace {

/// The rank of the scores: (batch, heads, queries, keys).
constexpr int64_t kScoresRank = 4;

/// Moving a factor across a product changes where that overflows, so it must be near 1.
constexpr double kMostMovedFactor = 0x1p12;

/// Bounds the work on one softmax, whatever the graph.
constexpr int kMostMaskingSteps = 8;

/// Scores in the form `visible ? query @ key * scale * factor + mask : fill`, of which all after
/// the scale may be absent.
struct ScoreTerms {
  Value query;
  Value key;
  double scale;
  Value factor = {};
  Value mask = {};
  Value visible = {};
  Value fill = {};

  /// The shape of the scores that those broadcast to, if any has an axis of the batch or heads.
  PartialShape frame = {};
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

/// Whether an operand has a matrix of its own for each of the result's.
bool has_batch_of(Value operand, Value result) {
  const int64_t batch_rank = result.rank() - 2;
  return batch_rank >= 0 && operand.rank() == result.rank() &&
         surely_equal(operand.shape().slice(0, batch_rank), result.shape().slice(0, batch_rank));
}

/// Whether two values hold equally large matrices, so that a reshape only regroups them.
bool have_same_matrices(Value left, Value right) {
  const auto matrix_of = [](Value x) { return x.shape().slice(x.rank() - 2, x.rank()); };
  return left.rank() >= 2 && right.rank() >= 2 && surely_equal(matrix_of(left), matrix_of(right));
}

/// The value before any reshape that merges or parts its batch and heads.
Value before_regrouping(const RewriteContext& ctx, Value value) {
  const std::optional<Node> reshape = ctx.sole_producer(value, "reshape");
  return reshape && have_same_matrices(reshape->input(0), value) ? reshape->input(0) : value;
}

/// Notes the shape of the scores that an operand meets. All must meet the same.
bool join_frame(ScoreTerms& terms, Value operand, Value scores) {
  if (operand.rank() <= 2) {
    return true;
  }
  const bool agrees = !terms.frame || surely_equal(*terms.frame, scores.shape());
  terms.frame = scores.shape();
  return agrees;
}

std::optional<ScoreTerms> as_scores(const RewriteContext& ctx, Value scores, int steps);

/// The scores that are the input `side` of a call, which must not broadcast them.
std::optional<ScoreTerms> scores_in(const RewriteContext& ctx, const Node& call, int side,
                                    int steps) {
  std::optional<ScoreTerms> terms = have_same_type(call.input(side), call.output())
                                        ? as_scores(ctx, call.input(side), steps - 1)
                                        : std::nullopt;
  for (int other = 0; terms && other < call.input_count(); ++other) {
    if (other != side && !join_frame(*terms, call.input(other), call.output())) {
      terms.reset();
    }
  }
  return terms;
}

std::optional<ScoreTerms> as_sum(const RewriteContext& ctx, const Node& call, int steps) {
  const bool subtracts = call.op() == "subtract";
  for (int side = 0; side < (subtracts ? 1 : 2); ++side) {
    if (std::optional<ScoreTerms> terms = scores_in(ctx, call, side, steps)) {
      const Value addend = subtracts ? -call.input(1) : call.input(1 - side);
      terms->mask = terms->mask ? terms->mask + addend : addend;
      terms->fill = terms->fill ? terms->fill + addend : Value();
      return terms;
    }
  }
  return std::nullopt;
}

/// Only plain scores, as a factor would not meet a mask's infinities as it does their sum.
std::optional<ScoreTerms> as_product(const RewriteContext& ctx, const Node& call, int steps) {
  for (const int side : {0, 1}) {
    std::optional<ScoreTerms> terms = scores_in(ctx, call, side, steps);
    if (terms && !terms->factor && !terms->mask && !terms->visible) {
      terms->factor = call.input(1 - side);
      return terms;
    }
  }
  return std::nullopt;
}

std::optional<ScoreTerms> as_selection(const RewriteContext& ctx, const Node& where, int steps) {
  for (const int side : {1, 2}) {
    if (std::optional<ScoreTerms> terms = scores_in(ctx, where, side, steps)) {
      const Value shown = side == 1 ? where.input(0) : ctx.call("logical_not", {where.input(0)});
      const Value fill = where.input(3 - side);
      terms->fill = terms->visible ? ctx.call("where", {shown, terms->fill, fill}) : fill;
      terms->visible = terms->visible ? ctx.call("logical_and", {terms->visible, shown}) : shown;
      return terms;
    }
  }
  return std::nullopt;
}

std::optional<ScoreTerms> as_scores(const RewriteContext& ctx, Value scores, int steps) {
  double scale = 1;
  const Value inner = before_regrouping(ctx, unscaled(ctx, before_regrouping(ctx, scores), scale));
  const std::optional<Node> call = steps > 0 && !inner.is_constant() && ctx.use_count(inner) == 1
                                       ? ctx.producer(inner)
                                       : std::nullopt;
  const std::string_view op = call ? call->op() : "";
  if (op == "matmul") {
    const Value query = unscaled(ctx, call->input(0), scale);
    const Value key = unscaled(ctx, call->input(1), scale);
    return has_batch_of(query, inner) && has_batch_of(key, inner)
               ? std::optional(ScoreTerms{.query = query, .key = key, .scale = scale})
               : std::nullopt;
  }

  std::optional<ScoreTerms> terms;
  if (op == "add" || op == "subtract") {
    terms = as_sum(ctx, *call, steps);
  } else if (op == "multiply") {
    terms = as_product(ctx, *call, steps);
  } else if (op == "where") {
    terms = as_selection(ctx, *call, steps);
  }
  if (terms && scale != 1) {
    terms->scale *= scale;
    terms->mask = terms->mask ? terms->mask * scale : Value();
    terms->fill = terms->fill ? terms->fill * scale : Value();
  }
  return terms;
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

/// What follows the softmax, before the product with the values.
struct Weights {
  Value of_softmax;
  bool zero_masked_rows = false;

  /// A selection that makes some of them 0, and which of its inputs they are.
  std::optional<Node> selection = {};
  int side = 0;
};

Weights as_weights(const RewriteContext& ctx, Value value) {
  Weights weights{.of_softmax = before_regrouping(ctx, value)};
  if (const Value unguarded = behind_nan_guard(ctx, weights.of_softmax)) {
    return {.of_softmax = unguarded, .zero_masked_rows = true};
  }

  const std::optional<Node> where = ctx.sole_producer(weights.of_softmax, "where");
  for (int side = 1; where && side <= 2; ++side) {
    if (constant_number(where->input(3 - side)) == 0.0 &&
        have_same_type(where->input(side), where->output())) {
      return {.of_softmax = where->input(side), .selection = where, .side = side};
    }
  }
  return weights;
}

/// Whether the weights that are made 0 are just those of the scores that were replaced.
bool zeroes_the_hidden(const RewriteContext& ctx, const Weights& weights, ScoreTerms& terms) {
  if (!terms.visible) {
    return false;
  }

  const Value condition = weights.selection->input(0);
  const std::optional<Node> negation = ctx.producer(terms.visible, "logical_not");
  const bool is_same =
      weights.side == 1 ? terms.visible == condition : negation && negation->input(0) == condition;
  return is_same && join_frame(terms, condition, weights.of_softmax);
}

void replace_with_attention(RewriteContext& ctx, const ScoreTerms& terms, const Weights& weights) {
  const Shape frame = terms.frame.value_or(ctx.output().shape());
  Shape leading = Shape::filled(kScoresRank - frame.rank(), 1);
  leading.append(frame.slice(0, frame.rank() - 2));
  const auto arranged = [&](Value x, std::initializer_list<int64_t> axes) {
    Shape shape = leading;
    shape.append(x.shape().slice(x.rank() - 2, x.rank()));
    const Value regrouped =
        surely_equal(shape, x.shape()) ? x : ctx.call("reshape", {x, ctx.sizes(shape)});
    return ctx.call("transpose", {regrouped}, {{"axes", axes}});
  };

  Values inputs = {arranged(terms.query, {0, 2, 1, 3}), arranged(terms.key, {0, 3, 1, 2}),
                   arranged(ctx.input(1), {0, 2, 1, 3}), terms.mask};
  Arguments arguments = {{"scale", terms.scale}, {"zero_masked_rows", weights.zero_masked_rows}};
  const bool is_plain = !terms.visible && !terms.factor;
  if (!is_plain) {
    inputs.insert(inputs.end(), {terms.visible, terms.fill, Value(), Value(), terms.factor});
    arguments.emplace_back("zero_hidden", weights.selection.has_value());
  }

  const Value attended = ctx.call(is_plain ? "attention" : "masked_attention", inputs, arguments);
  const Value by_head = ctx.call("transpose", {attended}, {{"axes", {0, 2, 1, 3}}});
  ctx.set_output(0, have_same_type(by_head, ctx.output())
                        ? by_head
                        : ctx.call("reshape", {by_head, ctx.sizes(ctx.output().shape())}));
}

void recognise_attention(RewriteContext& ctx) {
  const Weights weights = as_weights(ctx, ctx.input(0));
  const std::optional<Node> softmax = weights.zero_masked_rows
                                          ? ctx.producer(weights.of_softmax, "softmax")
                                          : ctx.sole_producer(weights.of_softmax, "softmax");
  if (!softmax || !has_batch_of(ctx.input(0), ctx.output()) ||
      !has_batch_of(ctx.input(1), ctx.output())) {
    return;
  }

  const int64_t rank = softmax->output().rank();
  std::optional<ScoreTerms> terms = normalize_axis(softmax->attr<int64_t>("axis"), rank) == rank - 1
                                        ? as_scores(ctx, softmax->input(0), kMostMaskingSteps)
                                        : std::nullopt;
  if (terms && (!weights.selection || zeroes_the_hidden(ctx, weights, *terms)) &&
      terms->frame.value_or(ctx.output().shape()).rank() <= kScoresRank) {
    replace_with_attention(ctx, *terms, weights);
  }
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.rewrite("attention", "matmul", recognise_attention,
                 {.stage = stages::kRecognition, .takes_symbols = true});
}

}  // namespace tenon::nn::attention
