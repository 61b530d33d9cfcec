#include <cstdint>
#include <string_view>
#include <tenon/plugin.hpp>

#include "foreign/attention_bias.hpp"

namespace tenon::onnx_format {
namespace {

using namespace sdk;

enum AttentionOutput : uint8_t { kAttended, kPresentKey, kPresentValue, kScores };
enum AttentionAxis : uint8_t { kBatchOfHeads, kHeads, kTokens, kHeadFeatures };

/// The rank of an operand whose heads lie side by side: (batch, tokens, heads * features).
constexpr int64_t kJoinedRank = 3;

const char* head_count_name(int input) { return input == kAttentionQuery ? "heads" : "key_heads"; }

/// The sizes (batch, heads, tokens, features) of the query, key or value.
Shape sizes_by_head(ShapeContext& ctx, int input) {
  const Shape shape = ctx.input(input);
  const char* count = head_count_name(input);
  require(shape.rank() == ctx.input(kAttentionQuery).rank() &&
              (shape.rank() == kJoinedRank || shape.rank() == kJoinedRank + 1),
          "'query', 'key' and 'value' must all have rank 3, or all rank 4");
  if (shape.rank() != kJoinedRank) {
    return ctx.has_attr(count)
               ? shape.with_size(kHeads, ctx.unify(shape[kHeads], ctx.attr<int64_t>(count),
                                                   "the heads must be as many as are declared"))
               : shape;
  }

  require(ctx.has_attr(count), "operands of rank 3 need both numbers of heads");
  const Dim heads = ctx.attr<int64_t>(count);
  const Dim features = floor_divide(shape[2], heads);
  ctx.unify(shape[2], heads * features, "the features must divide into the heads");
  return {shape[0], heads, shape[1], features};
}

void unify_but_for(ShapeContext& ctx, const Shape& left, const Shape& right, int64_t free_axis,
                   const char* rule) {
  for (int64_t axis = 0; axis < left.rank(); ++axis) {
    if (axis != free_axis) {
      ctx.unify(left[axis], right[axis], rule);
    }
  }
}

/// How many keys there are, with those of the past.
Dim key_count(ShapeContext& ctx, const Shape& key, const Shape& value) {
  require(ctx.has_input(kAttentionPastKey) == ctx.has_input(kAttentionPastValue),
          "'past_key' and 'past_value' must be given together");
  if (!ctx.has_input(kAttentionPastKey)) {
    return key[kTokens];
  }

  require(!ctx.has_input(kAttentionLengths), "a past cannot be given together with lengths");
  constexpr const char* kRule = "a past must have the batch, heads and features of its present";
  const Dim past = ctx.input(kAttentionPastKey).at(-2);
  ctx.unify_input(kAttentionPastKey, key.with_size(kTokens, past), kRule);
  ctx.unify_input(kAttentionPastValue, value.with_size(kTokens, past), kRule);
  return past + key[kTokens];
}

void check_attention_mask(ShapeContext& ctx, const Shape& scores) {
  constexpr const char* kRule = "'mask' must broadcast to (batch, heads, queries, keys)";
  const Shape mask = ctx.input(kAttentionMask);
  require(mask.rank() <= scores.rank(), kRule, ", but has rank ", mask.rank());

  for (int64_t axis = -mask.rank(); axis < 0; ++axis) {
    if (axis == -1 && ctx.attr<bool>("short_mask")) {
      require(!surely_less(scores.back(), mask.back()), "'mask' has ", mask.back(),
              " columns, but there are only ", scores.back(), " keys");
    } else if (surely_different(mask.at(axis), 1)) {
      ctx.unify(mask.at(axis), scores.at(axis), kRule, mask.rank() + axis);
    }
  }
}

void onnx_attention_shape(ShapeContext& ctx) {
  const Shape query = sizes_by_head(ctx, kAttentionQuery);
  const Shape key = sizes_by_head(ctx, kAttentionKey);
  const Shape value = sizes_by_head(ctx, kAttentionValue);
  unify_but_for(ctx, query.with_size(kHeads, key[kHeads]), key, kTokens,
                "'key' must have the batch and the features of 'query'");
  unify_but_for(ctx, key, value, kHeadFeatures,
                "'value' must have the batch, heads and tokens of 'key'");
  if (query[kHeads].is_known() && key[kHeads].is_known()) {
    ctx.unify(query[kHeads], floor_divide(query[kHeads], max(key[kHeads], 1)) * key[kHeads],
              "the heads of 'query' must be a multiple of those of 'key'");
  }

  const Dim keys = key_count(ctx, key, value);
  const Shape scores = query.with_size(kHeadFeatures, keys);
  ctx.set_output(kAttended,
                 ctx.input(kAttentionQuery).rank() == kJoinedRank
                     ? Shape{query[kBatchOfHeads], query[kTokens], query[kHeads] * value.back()}
                     : query.with_size(kHeadFeatures, value.back()));
  ctx.set_output(kPresentKey, key.with_size(kTokens, keys));
  ctx.set_output(kPresentValue, value.with_size(kTokens, keys));
  ctx.set_output(kScores, scores);

  if (ctx.has_input(kAttentionLengths)) {
    ctx.unify_input(kAttentionLengths, {query[kBatchOfHeads]},
                    "'lengths' must have one element for each of the batch");
  }
  if (ctx.has_input(kAttentionMask)) {
    check_attention_mask(ctx, scores);
  }
}

void onnx_attention_dtype(DTypeContext& ctx) {
  ctx.set_outputs(ctx.input(kAttentionQuery));
  ctx.set_output(kPresentValue, ctx.input(kAttentionValue));
  ctx.convert_input(kAttentionKey, ctx.input(kAttentionQuery));
  ctx.convert_input(kAttentionPastKey, ctx.input(kAttentionQuery));
  ctx.convert_input(kAttentionPastValue, ctx.input(kAttentionValue));
}

Value swap_heads_and_tokens(Value x) {
  return x.owner().call("transpose", {x}, {{"axes", {0, 2, 1, 3}}});
}

Value sizes_between(Value x, int64_t start, int64_t stop) {
  return x.owner().call("shape", {x}, {{"start", start}, {"stop", stop}});
}

/// The query, key or value with the axes (batch, heads, tokens, features).
Value by_head(const DecomposeContext& ctx, int input) {
  const Value x = ctx.input(input);
  if (x.rank() != kJoinedRank) {
    return x;
  }

  const Value heads = ctx.integers(Extents{ctx.attr<int64_t>(head_count_name(input))});
  const Value features = ctx.call("floor_divide", {sizes_between(x, 2, 3), heads});
  const Value sizes = ctx.call("concat", {sizes_between(x, 0, 2), heads, features});
  return swap_heads_and_tokens(ctx.call("reshape", {x, sizes}));
}

Value with_past(const DecomposeContext& ctx, int past, int input) {
  const Value present = by_head(ctx, input);
  return ctx.input(past) ? ctx.call("concat", {ctx.input(past), present}, {{"axis", -2}}) : present;
}

/// The product of each head's matrix with the one that it shares. The heads that share one are
/// taken as that many more rows, so that nothing is repeated.
Value times_shared(Value by_head, Value shared) {
  const Builder builder = by_head.owner();
  if (surely_equal(by_head.shape()[kHeads], shared.shape()[kHeads])) {
    return builder.call("matmul", {by_head, shared});
  }

  const Value one = builder.scalar(1, DType::int64);
  const Value sharers = builder.call(
      "floor_divide", {sizes_between(by_head, kHeads, kTokens),
                       builder.call("maximum", {sizes_between(shared, kHeads, kTokens), one})});
  const Value stacked =
      builder.call("concat", {sizes_between(shared, 0, kTokens),
                              sharers * sizes_between(by_head, kTokens, kHeadFeatures),
                              sizes_between(by_head, kHeadFeatures, kHeadFeatures + 1)});
  const Value parted =
      builder.call("concat", {sizes_between(by_head, 0, kHeadFeatures),
                              sizes_between(shared, kHeadFeatures, kHeadFeatures + 1)});
  return builder.call(
      "reshape",
      {builder.call("matmul", {builder.call("reshape", {by_head, stacked}), shared}), parted});
}

/// A call that needs a bias for each query and key, with its operands by head and in the dtype that
/// it computes in.
class Attending {
 public:
  Attending(DecomposeContext& ctx, Value query, Value keys, Value values)
      : ctx_(ctx),
        query_(query),
        keys_(keys),
        values_(values),
        bias_(attention_bias(ctx, query, keys)) {}

  /// Through an operator that never holds all the scores.
  [[nodiscard]] Value fused() const {
    return zero_where_blind(
        attend_within(ctx_, query_, keys_, values_, {}, zero_where_blind(bias_.addend)));
  }

  /// Step by step, which can cap the scores and show them.
  [[nodiscard]] Value stepwise() const {
    Value scores = shown_as("scaled", scaled_scores());
    if (const auto cap = ctx_.attr<double>("cap"); cap > 0) {
      scores = ctx_.call("tanh", {scores / cap}) * cap;
    }
    shown_as("capped", scores);
    if (bias_.addend) {
      scores = scores + bias_.addend;
    }
    shown_as("masked", scores);

    const Value weights = zero_where_blind(ctx_.call("softmax", {zero_where_blind(scores)}));
    return times_shared(shown_as("weights", weights), values_);
  }

 private:
  [[nodiscard]] Value scaled_scores() const {
    const Value products =
        times_shared(query_, ctx_.call("transpose", {keys_}, {{"axes", {0, 1, 3, 2}}}));
    if (ctx_.has_attr("scale")) {
      return products * ctx_.attr<double>("scale");
    }

    const Value features = ctx_.call("shape", {query_}, {{"start", -1}});
    const Value size = ctx_.call("maximum", {features, ctx_.scalar(1, DType::int64)});
    return products / ctx_.call("sqrt", {ctx_.call("cast", {size}, {{"dtype", query_.dtype()}})});
  }

  /// Before a softmax this keeps NaN out of it and of its gradient, and after one it is the result.
  [[nodiscard]] Value zero_where_blind(Value x) const {
    return bias_.is_blind ? ctx_.call("where", {bias_.is_blind, ctx_.scalar(0, x.dtype()), x}) : x;
  }

  // NOLINTNEXTLINE(modernize-use-nodiscard): the result is `scores` itself.
  Value shown_as(std::string_view stage, Value scores) const {
    if (ctx_.output(kScores) && ctx_.attr<std::string_view>("shown") == stage) {
      ctx_.set_output(kScores,
                      ctx_.call("cast", {scores}, {{"dtype", ctx_.output(kScores).dtype()}}));
    }
    return scores;
  }

  DecomposeContext& ctx_;
  Value query_;
  Value keys_;
  Value values_;
  AttentionBias bias_;
};

Value attend_by_head(DecomposeContext& ctx, Value query, Value keys, Value values) {
  if (ctx.output(kScores) || ctx.attr<double>("cap") > 0) {
    return Attending(ctx, query, keys, values).stepwise();
  }

  KeySpans spans = spans_in_view(ctx, query);
  if (!ctx.input(kAttentionMask)) {
    return attend_within(ctx, query, keys, values, spans);
  }

  // A mask of keys alone stays that small beside the spans.
  const Value mask = given_addend(ctx, keys);
  if ((spans.starts || spans.stops) && mask.shape()[kHeads].is(1) && mask.shape()[kTokens].is(1)) {
    spans.may_be_empty = true;
    return attend_within(ctx, query, keys, values, spans, mask);
  }
  return Attending(ctx, query, keys, values).fused();
}

void onnx_attention_decomposition(DecomposeContext& ctx) {
  const Value query = by_head(ctx, kAttentionQuery);
  const Value keys = with_past(ctx, kAttentionPastKey, kAttentionKey);
  const Value values = with_past(ctx, kAttentionPastValue, kAttentionValue);
  ctx.set_output(kPresentKey, keys);
  ctx.set_output(kPresentValue, values);

  const DType working = promote(promote(query.dtype(), values.dtype()),
                                promote(ctx.attr<DType>("precision"), DType::float32));
  const auto cast = [&](Value x, DType dtype) {
    return x.dtype() == dtype ? x : ctx.call("cast", {x}, {{"dtype", dtype}});
  };
  Value attended =
      cast(attend_by_head(ctx, cast(query, working), cast(keys, working), cast(values, working)),
           query.dtype());

  if (ctx.input(kAttentionQuery).rank() == kJoinedRank) {
    const Value features = sizes_between(query, 1, 2) * sizes_between(values, 3, 4);
    const Value sizes =
        ctx.call("concat", {sizes_between(ctx.input(kAttentionQuery), 0, 2), features});
    attended = ctx.call("reshape", {swap_heads_and_tokens(attended), sizes});
  }
  ctx.set_output(kAttended, attended);
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("onnx.attention", onnx_attention_shape, onnx_attention_dtype)
      .doc(
          "Attends to the keys, after those of a past, that a mask, a window and each sequence's "
          "length leave in view, and gives zeros for a query that sees none.")
      .example("[[[[0.], [0.]]]], [[[[1.], [2.]]]], [[[[2.], [4.]]]], causal=true",
               "[[[[2.], [3.]]]]")
      .input("query", kFloats)
      .input("key", kFloats)
      .input("value", kFloats)
      .input("mask")
      .optional()
      .input("past_key", kFloats)
      .optional()
      .input("past_value", kFloats)
      .optional()
      .input("lengths", DType::int64)
      .optional()
      .output("attended")
      .output("present_key")
      .optional()
      .output("present_value")
      .optional()
      .output("scores")
      .optional()
      .optional_attr<int64_t>("heads")
      .range(1)
      .optional_attr<int64_t>("key_heads")
      .range(1)
      .optional_attr<double>("scale")
      .attr("cap", 0.0)
      .attr("causal", false)
      .attr("before", -1)
      .range(-1)
      .attr("after", -1)
      .range(-1)
      .attr("short_mask", false)
      .attr("precision", DType::float32)
      .attr("shown", "scaled")
      .choices("scaled|capped|masked|weights")
      .decompose(onnx_attention_decomposition);
}

}  // namespace tenon::onnx_format
