#include <cmath>
#include <cstdint>
#include <limits>
#include <tenon/plugin.hpp>

#include "foreign/heads.hpp"
#include "foreign/key_spans.hpp"

namespace tenon::onnx_format::heads::multiple {
namespace {

enum Input : uint8_t { kQuery, kKey, kValue, kBias, kMask, kScoreBias, kPastKey, kPastValue };
enum Output : uint8_t { kAttended, kPresentKey, kPresentValue, kScores };

void check_key_mask(ShapeContext& ctx, const Shape& scores) {
  const Shape mask = ctx.input(kMask);
  const Dim batch = scores[kBatch];
  if (mask.rank() == 1) {
    require(!(surely_different(mask[0], batch) && surely_different(mask[0], 2 * batch) &&
              surely_different(mask[0], (3 * batch) + 2)),
            "a mask of rank 1 must have batch, 2 * batch or 3 * batch + 2 elements, not ", mask[0]);
    return;
  }

  const Shape per_query = scores.without_axis(kHead);
  ctx.unify_input(kMask, mask.rank() == 2 ? per_query.without_axis(1) : per_query,
                  "the mask must be a vector, or have the axes (batch, keys) or (batch, queries, "
                  "keys)");
}

void multi_head_attention_shape(ShapeContext& ctx) {
  const Dim count = ctx.attr<int64_t>("heads");
  const Shape query = shape_by_head(ctx, kQuery, "query", count);
  const bool is_by_head = ctx.input(kKey).rank() == kRank;
  const Shape given = is_by_head ? ctx.input(kKey) : shape_by_head(ctx, kKey, "key", count);
  const Dim features = is_by_head ? ctx.input(kValue).at(kFeature)
                                  : shape_by_head(ctx, kValue, "value", count)[kFeature];

  Shape keys = query.with_size(kToken, given[kToken]);
  const auto as_given = [&](const Shape& x) {
    return is_by_head ? x : Shape{x[kBatch], x[kToken], count * x[kFeature]};
  };
  ctx.unify_input(kKey, as_given(keys), "'key' must have the batch, heads and features of 'query'");
  ctx.unify_input(kValue, as_given(keys.with_size(kFeature, features)),
                  "'value' must have the batch, heads and tokens of 'key'");
  if (ctx.has_input(kBias)) {
    ctx.unify_input(kBias, {count * ((2 * query[kFeature]) + features)},
                    "'bias' must have the features of 'query', 'key' and 'value' together");
  }

  require(ctx.has_input(kPastKey) == ctx.has_input(kPastValue),
          "'past_key' and 'past_value' must be given together");
  if (ctx.has_input(kPastKey)) {
    constexpr const char* kRule = "a past must have the batch, heads and features of its present";
    const Shape past = keys.with_size(kToken, ctx.input(kPastKey).at(-2));
    ctx.unify_input(kPastKey, past, kRule);
    ctx.unify_input(kPastValue, past.with_size(kFeature, features), kRule);
    keys[kToken] = keys[kToken] + past[kToken];
  }

  const Shape scores = query.with_size(kFeature, keys[kToken]);
  ctx.set_output(kAttended, {query[kBatch], query[kToken], count * features});
  ctx.set_output(kPresentKey, keys);
  ctx.set_output(kPresentValue, keys.with_size(kFeature, features));
  ctx.set_output(kScores, scores);

  check_score_bias(ctx, kScoreBias, scores);
  if (ctx.has_input(kMask)) {
    check_key_mask(ctx, scores);
  }
}

void multi_head_attention_dtype(DTypeContext& ctx) {
  same_dtype(ctx);
  for (const int input : {kKey, kValue, kBias, kScoreBias, kPastKey, kPastValue}) {
    ctx.convert_input(input, ctx.input(kQuery));
  }
}

/// The query, key or value with its share of the bias. One that comes by head has it already.
Value projected(const DecomposeContext& ctx, int input) {
  Value x = ctx.input(input);
  if (x.rank() == kRank) {
    return x;
  }

  if (const Value bias = ctx.input(kBias)) {
    const Dim start = input * ctx.input(kQuery).shape().back();
    x = x + part_of(bias, 0, start, start + x.shape().back());
  }
  return by_head(x, ctx.attr<int64_t>("heads"));
}

Value after_past(const DecomposeContext& ctx, int past, int input) {
  const Value x = projected(ctx, input);
  return ctx.input(past) ? ctx.call("concat", {ctx.input(past), x}, {{"axis", -2}}) : x;
}

/// Whether the mask keeps each key. A vector holds where each sequence ends, and then, if it is
/// twice as long as the batch, where each starts.
Value is_kept(const DecomposeContext& ctx, Dim batch, Value key_places) {
  const Value mask = ctx.input(kMask);
  if (mask.rank() > 1) {
    const Value flags = ctx.call("greater", {mask, ctx.scalar(0, mask.dtype())});
    return mask.rank() == 2 ? with_axes(flags, {1, 2}) : with_axes(flags, {1});
  }

  const auto bounds = [&](Dim first) {
    return with_axes(part_of(mask, 0, first, first + batch), {1, 2, 3});
  };
  const Value is_before_end = ctx.call("less", {key_places, bounds(0)});
  const Dim size = mask.shape()[0];
  if (surely_equal(size, batch) || !ctx.is_less(batch, size) || ctx.is_less(2 * batch, size)) {
    return is_before_end;
  }
  return ctx.call("logical_and",
                  {is_before_end, ctx.call("greater_equal", {key_places, bounds(batch)})});
}

/// The last query sees every key, even where there are more new keys than queries.
KeySpans causal_spans(const DecomposeContext& ctx, Dim queries, Dim keys) {
  const Value places = with_axes(numbers_below(ctx, ctx.sizes({queries})), {0});
  const Dim past = ctx.input(kPastKey) ? ctx.input(kPastKey).shape()[kToken] : Dim(0);
  const Value is_last = ctx.call("equal", {places, ctx.sizes({queries - 1})});
  return {.stops = ctx.call("where", {is_last, ctx.sizes({keys}), places + ctx.sizes({past + 1})})};
}

/// A later key's score is the lowest finite number. That is as good as minus infinity, unless it
/// is shown or an earlier key's may be as low.
bool can_leave_out_later_keys(const DecomposeContext& ctx) {
  constexpr double kFarFromLowest = 1e30;
  return !ctx.output(kScores) && !ctx.input(kScoreBias) &&
         (!ctx.input(kMask) || std::abs(ctx.attr<double>("masked")) < kFarFromLowest);
}

/// What is added to the scores, if anything. Hidden keys get finite numbers, so that a query which
/// sees none still takes a mean of the values.
Value score_addend(const DecomposeContext& ctx, Value query, Value keys, const KeySpans& spans) {
  const auto number = [&](double value) { return ctx.scalar(value, query.dtype()); };
  const Value key_places = numbers_below(ctx, ctx.sizes({keys.shape()[kToken]}));

  Value addend;
  if (ctx.input(kMask)) {
    addend = ctx.call("where", {is_kept(ctx, query.shape()[kBatch], key_places), number(0),
                                number(ctx.attr<double>("masked"))});
  }
  if (spans.stops) {
    addend = ctx.call("where", {spans.contain(key_places), addend ? addend : number(0),
                                number(std::numeric_limits<float>::lowest())});
  }
  if (const Value bias = ctx.input(kScoreBias)) {
    addend = addend ? addend + bias : bias;
  }
  return addend;
}

void multi_head_attention_decomposition(DecomposeContext& ctx) {
  if (kHalves.contains(ctx.input(kQuery).dtype())) {
    compute_in_float32(ctx);
    return;
  }

  const Value query = projected(ctx, kQuery);
  const Value keys = after_past(ctx, kPastKey, kKey);
  const Value values = after_past(ctx, kPastValue, kValue);
  ctx.set_output(kPresentKey, keys);
  ctx.set_output(kPresentValue, values);

  const KeySpans spans = ctx.attr<bool>("causal")
                             ? causal_spans(ctx, query.shape()[kToken], keys.shape()[kToken])
                             : KeySpans();
  const bool keeps_to_spans = can_leave_out_later_keys(ctx);
  const Value addend = score_addend(ctx, query, keys, keeps_to_spans ? KeySpans() : spans);
  const Value attended =
      swapped(attend_within(ctx, query, keys, values, keeps_to_spans ? spans : KeySpans(), addend));
  ctx.set_output(kAttended,
                 ctx.call("reshape", {attended, ctx.sizes(ctx.output(kAttended).shape())}));

  if (ctx.output(kScores)) {
    const Arguments scale =
        ctx.has_attr("scale") ? Arguments{{"scale", ctx.attr<double>("scale")}} : Arguments();
    const Value scores = ctx.add({.op = "onnx.attention",
                                  .inputs = {query, keys, values},
                                  .arguments = scale,
                                  .output_count = kScores + 1})[kScores];
    ctx.set_output(kScores, addend ? scores + addend : scores);
  }
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("onnx.multi_head_attention", multi_head_attention_shape, multi_head_attention_dtype)
      .doc(
          "Attends to the keys, after those of a past, and adds `masked` to the scores of those "
          "that a mask of flags or of lengths leaves out.")
      .example("[[[0.], [0.]]], [[[1.], [2.]]], [[[2.], [4.]]], causal=true", "[[[2.], [3.]]]")
      .input("query", kFloats)
      .input("key", kFloats)
      .input("value", kFloats)
      .input("bias", kFloats)
      .optional()
      .input("mask", DType::int32)
      .optional()
      .input("attention_bias", kFloats)
      .optional()
      .input("past_key", kFloats)
      .optional()
      .input("past_value", kFloats)
      .optional()
      .output("attended")
      .output("present_key")
      .optional()
      .output("present_value")
      .optional()
      .output("scores")
      .optional()
      .attr("heads", 1)
      .range(1)
      .optional_attr<double>("scale")
      .attr("masked", -10000.0)
      .attr("causal", false)
      .decompose(multi_head_attention_decomposition);
}

}  // namespace tenon::onnx_format::heads::multiple
