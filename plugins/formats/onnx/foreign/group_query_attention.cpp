// Attention over a cache in which each sequence of the batch has its own length.

#include <cmath>
#include <cstdint>
#include <string_view>
#include <tenon/plugin.hpp>

#include "foreign/heads.hpp"
#include "foreign/key_spans.hpp"

namespace tenon::onnx_format::heads::grouped {
namespace {

enum Input : uint8_t {
  kQuery,
  kKey,
  kValue,
  kLengths,
  kTotal,
  kPastKey,
  kPastValue,
  kCos,
  kSin,
  kPositions,
  kScoreBias,
  kSinks,
  kQueryCounts,
};
enum Output : uint8_t { kAttended, kPresentKey, kPresentValue, kScores };

void require_together(const ShapeContext& ctx, int first, const char* names) {
  require(ctx.has_input(first) == ctx.has_input(first + 1), names, " must be given together");
}

/// How many new keys there are: one for each query, or none if another layer has cached them.
Dim new_key_count(ShapeContext& ctx, const Shape& query, Dim key_heads) {
  if (!ctx.has_input(kKey)) {
    return query[kToken];
  }

  constexpr const char* kRule =
      "'key' and 'value' must have the batch, tokens and head size of "
      "'query'";
  const Dim given = ctx.input(kKey).at(kJoinedToken);
  const Dim count = surely_different(given, 0) ? query[kToken] : given;
  const Shape key{query[kBatch], count, key_heads * query[kFeature]};
  return ctx.unify_input(kValue, ctx.unify_input(kKey, key, kRule), kRule)[kJoinedToken];
}

Dim past_count(ShapeContext& ctx, const Shape& keys) {
  if (!ctx.has_input(kPastKey)) {
    return 0;
  }

  constexpr const char* kRule = "a past must have the batch, heads and features of its present";
  const Shape past = keys.with_size(kToken, ctx.input(kPastKey).at(-2));
  return ctx.unify_input(kPastValue, ctx.unify_input(kPastKey, past, kRule), kRule)[kToken];
}

/// An empty cache of a window, as a session starts with, gets the least capacity.
Dim present_count(const ShapeContext& ctx, Dim past, Dim added, Dim total) {
  if (!ctx.attr<bool>("evicts")) {
    require(ctx.has_input(kQueryCounts) || !surely_less(past + added, total),
            "the total length of ", total, " runs past the cache\nit holds ", past, " tokens, and ",
            added, " are new");
    return max(past, total);
  }

  require(ctx.has_attr("window") && ctx.output_count() <= kScores,
          "a cache that evicts tokens needs a window, and cannot show the scores");
  const Dim window = ctx.attr<int64_t>("window");
  require(!surely_less(0, past) || !surely_less(past, window), "a cache of ", past,
          " tokens is too short for a window of ", window);
  return max(past, window);
}

void check_other_inputs(ShapeContext& ctx, const Shape& scores, Dim features) {
  const Dim batch = scores[kBatch];
  ctx.unify(ctx.input(kLengths).count(), batch,
            "'lengths' must have one element for each of the batch");
  if (ctx.has_input(kQueryCounts)) {
    ctx.unify_input(kQueryCounts, {batch},
                    "'query_counts' must have one element for each of the batch");
  }
  if (ctx.has_input(kPositions)) {
    ctx.unify_input(kPositions, {batch, scores[kToken]},
                    "'positions' must have the shape (batch, tokens)");
  }
  if (ctx.has_input(kSinks)) {
    ctx.unify_input(kSinks, {scores[kHead]}, "'sinks' must have one element for each head");
  }
  if (ctx.has_input(kCos)) {
    check_rotation(shape_of_tables(ctx, kCos), max(scores[kToken], scores.back()), features);
  }
  check_score_bias(ctx, kScoreBias, scores);
}

void group_query_attention_shape(ShapeContext& ctx) {
  const auto count = ctx.attr<int64_t>("heads");
  const auto key_heads = ctx.attr<int64_t>("key_heads");
  require(count % key_heads == 0, "the ", count, " heads must be a multiple of the ", key_heads,
          " heads of the keys");
  require_together(ctx, kKey, "'key' and 'value'");
  require_together(ctx, kPastKey, "'past_key' and 'past_value'");
  require_together(ctx, kCos, "'cos' and 'sin'");

  const Dim packed = ctx.has_input(kKey) ? Dim(count) : count + (2 * Dim(key_heads));
  const Shape query = shape_by_head(ctx, kQuery, "query", packed).with_size(kHead, count);
  require(!surely_less(query[kToken] * query[kFeature], 1), "'query' needs tokens and features");
  ctx.set_output(kAttended, {query[kBatch], query[kToken], count * query[kFeature]});

  const Shape keys = query.with_size(kHead, key_heads);
  const Dim added = new_key_count(ctx, query, key_heads);
  const Dim past = past_count(ctx, keys);
  ctx.unify(ctx.input(kTotal).count(), 1, "'total' must have one element");
  const Dim total = ctx.integers(kTotal)[0];
  require(!surely_less(total, 1), "the total length must be positive, not ", total);

  const Shape scores = query.with_size(kFeature, total);
  const Shape present = keys.with_size(kToken, present_count(ctx, past, added, total));
  ctx.set_output(kPresentKey, present);
  ctx.set_output(kPresentValue, present);
  ctx.set_output(kScores, scores);
  check_other_inputs(ctx, scores, query[kFeature]);
}

void group_query_attention_dtype(DTypeContext& ctx) {
  same_dtype(ctx);
  for (const int input : {kKey, kValue, kPastKey, kPastValue, kCos, kSin, kScoreBias, kSinks}) {
    ctx.convert_input(input, ctx.input(kQuery));
  }
}

Value checked(Value numbers, int64_t least, Value most, const char* rule) {
  const Builder builder = numbers.owner();
  return builder.call("onnx.checked", {numbers, builder.scalar(least, DType::int64), most},
                      {{"rule", rule}});
}

Dim cached_count(const DecomposeContext& ctx) {
  return ctx.input(kPastKey) ? ctx.input(kPastKey).shape()[kToken] : Dim(0);
}

/// How many tokens a cache that evicts has dropped from sequences of these lengths. Whenever it is
/// full, it makes room for one more by dropping all but the rest of the window.
Value evicted_from(const DecomposeContext& ctx, Value lengths) {
  const Dim window = ctx.attr<int64_t>("window");
  const Dim capacity = max(cached_count(ctx), window);
  const Value at_once = ctx.sizes({capacity - window + 1});
  const Value excess =
      ctx.call("maximum", {lengths - ctx.sizes({capacity}), ctx.scalar(0, DType::int64)});
  return ctx.call("floor_divide", {excess + at_once - 1, at_once}) * at_once;
}

/// Where the tokens of each sequence lie in the cache, once the new ones have joined it.
struct Places {
  Places(const DecomposeContext& ctx, Dim added) {
    const Shape query = ctx.input(kQuery).shape();
    const Value tokens = ctx.sizes({query[kJoinedToken]});
    const auto as_vector = [&](int input, Dim size) {
      const Value numbers = ctx.call("cast", {ctx.input(input)}, {{"dtype", DType::int64}});
      return ctx.call("reshape", {numbers, ctx.sizes({size})});
    };

    total = as_vector(kTotal, 1);
    lengths = checked(as_vector(kLengths, query[kJoinedBatch]), 1, total,
                      "the length of a sequence must be positive, and not run past the total "
                      "length of its cache");

    // A sequence that is shorter than the queries is padded at its end.
    Value counts = ctx.call("minimum", {lengths, tokens});
    if (ctx.input(kQueryCounts)) {
      counts = checked(ctx.input(kQueryCounts), 0, tokens, "a count must be one of the queries");
    }
    of_queries = with_axes(lengths - counts, {1}) + numbers_below(ctx, tokens);

    const Dim past = cached_count(ctx);
    Value earlier = lengths - ctx.call("minimum", {counts, ctx.sizes({added})});
    in_view = total;
    capacity = ctx.call("maximum", {total, ctx.sizes({past})});
    if (ctx.attr<bool>("evicts")) {
      evicted = evicted_from(ctx, earlier);
      earlier = earlier - evicted;
      in_view = capacity = ctx.sizes({past + added});
    }
    kept = checked(earlier, 0, ctx.sizes({past}),
                   "the tokens before the new ones must all be in the cache");
  }

  /// Positions in the sequences, with the axes (batch, tokens), as rows of the cache.
  [[nodiscard]] Value rows_of(Value positions) const {
    return evicted ? positions - with_axes(evicted, {1}) : positions;
  }

  Value total;       ///< No sequence is longer.
  Value capacity;    ///< How many rows the joined cache has.
  Value in_view;     ///< How many of those any query may see.
  Value lengths;     ///< Of each sequence, with its new tokens.
  Value kept;        ///< How many tokens of each come from the past.
  Value evicted;     ///< How many of each the past has dropped, if it evicts.
  Value of_queries;  ///< Their positions, with the axes (batch, queries).
};

/// The query, key or value, which may all be packed into the first input.
Value joined_operand(const DecomposeContext& ctx, int input) {
  if (ctx.input(kKey)) {
    return ctx.input(input);
  }

  const Dim count = ctx.attr<int64_t>("heads");
  const Dim key_heads = ctx.attr<int64_t>("key_heads");
  const Value packed = ctx.input(kQuery);
  const Dim features = floor_divide(packed.shape().back(), count + (2 * key_heads));
  const Dim stop = count + (input * key_heads);
  return part_of(packed, kJoinedFeature, input == kQuery ? 0 : (stop - key_heads) * features,
                 stop * features);
}

/// The positions by which tokens are rotated. A first prompt counts on from the first one given.
Value positions_of(const DecomposeContext& ctx, const Places& places) {
  const Value given = ctx.input(kPositions);
  if (!given) {
    return ctx.call("minimum", {places.of_queries, places.total - 1});
  }
  if (ctx.input(kQueryCounts)) {
    return given;
  }

  const Value is_first_prompt = ctx.call("equal", {places.total, ctx.sizes({given.shape()[1]})});
  const Value first = part_of(part_of(given, 0, 0, 1), 1, 0, 1);
  return ctx.call("where", {is_first_prompt, first + places.of_queries, given});
}

Value rotated_by_head(const DecomposeContext& ctx, Value x, int64_t count, const Places& places) {
  if (ctx.input(kCos)) {
    const Value positions = part_of(positions_of(ctx, places), 1, 0, x.shape()[kJoinedToken]);
    x = ctx.call("onnx.rotary_at", {x, positions, ctx.input(kCos), ctx.input(kSin)},
                 {{"heads", count}, {"interleaved", ctx.attr<bool>("interleaved")}});
  }
  return by_head(x, count);
}

/// Each sequence's rows from `firsts` on, along an axis of `x`. Those past its end repeat the last.
Value rows_from(Value x, int64_t axis, Value firsts, Value count) {
  const Builder builder = x.owner();
  const Value rows =
      builder.call("minimum", {with_axes(firsts, {1}) + numbers_below(builder, count),
                               builder.sizes({x.shape()[axis] - 1})});
  return builder.call("take_along_axis",
                      {x, with_axes(rows, {kHead, axis == kToken ? kFeature : kToken})},
                      {{"axis", axis}});
}

/// Joins new keys or values to their past, gives the output `present`, and returns those in view.
Value extend_cache(DecomposeContext& ctx, int past, int present, Value rows, const Places& places) {
  const Value joined =
      ctx.input(past) ? ctx.call("concat", {ctx.input(past), rows}, {{"axis", int64_t{kToken}}})
                      : rows;
  const Value cache = ctx.call(
      "onnx.settle_rows", {joined, ctx.sizes({cached_count(ctx)}), places.kept, places.capacity});

  if (places.evicted && ctx.output(present)) {
    const Value newly_evicted = evicted_from(ctx, places.lengths) - places.evicted;
    const Value capacity = ctx.sizes({ctx.output(present).shape()[kToken]});
    ctx.set_output(present, rows_from(cache, kToken, newly_evicted, capacity));
  } else {
    ctx.set_output(present, cache);
  }
  return ctx.call("slice", {cache, ctx.integers(Extents{0}), places.in_view},
                  {{"axes", {int64_t{kToken}}}});
}

/// Only a query of the padding can be so far past its sequence that its window holds no key.
KeySpans spans_of(const DecomposeContext& ctx, const Places& places) {
  const Value queries = places.rows_of(places.of_queries);
  KeySpans spans{.stops = places.rows_of(with_axes(places.lengths, {1}))};
  if (ctx.attr<bool>("causal")) {
    spans.stop_at(queries + 1);
  }
  if (ctx.has_attr("window")) {
    spans.starts = queries - (ctx.attr<int64_t>("window") - 1);
    spans.may_be_empty = true;
  }
  return spans;
}

/// The operands of onnx.attention, by head.
struct Operands {
  Value query;
  Value keys;
  Value values;
  Value addend = {};
};

/// A sink takes its share of the softmax as a last key of zeros, whose value is zero too.
void add_sinks(const DecomposeContext& ctx, Operands& operands) {
  for (Value* tokens : {&operands.keys, &operands.values}) {
    *tokens = ctx.call("pad", {*tokens}, {{"widths", {0, 0, 0, 0, 0, 0, 1, 0}}});
  }

  const auto widened = [&](Value x, Dim columns) {
    const Shape scores = operands.query.shape().with_size(kFeature, columns);
    return ctx.call("broadcast_to", {x, ctx.sizes(scores)});
  };
  operands.addend = ctx.call("concat",
                             {widened(operands.addend, operands.addend.shape().back()),
                              widened(with_axes(ctx.input(kSinks), {1, 2}), 1)},
                             {{"axis", -1}});
}

/// For a call with a bias, sinks or a cap, or that shows its scores.
Value attend_with_addend(DecomposeContext& ctx, Operands operands, const Places& places) {
  const DType dtype = operands.query.dtype();
  const Value zero = ctx.scalar(0, dtype);
  Value bias = ctx.input(kScoreBias);
  if (bias && places.evicted) {
    bias = rows_from(bias, kFeature, places.evicted, places.in_view);
  }

  const Value visible = spans_of(ctx, places).contain(numbers_below(ctx, places.in_view));
  operands.addend = ctx.call("where", {visible, bias ? bias : zero, ctx.scalar(-INFINITY, dtype)});
  if (ctx.input(kSinks)) {
    add_sinks(ctx, operands);
  }

  Arguments arguments = {{"cap", ctx.attr<double>("cap")},
                         {"shown", ctx.attr<std::string_view>("shown")}};
  if (ctx.has_attr("scale")) {
    arguments.emplace_back("scale", ctx.attr<double>("scale"));
  }
  const Values results =
      ctx.add({.op = "onnx.attention",
               .inputs = {operands.query, operands.keys, operands.values, operands.addend},
               .arguments = arguments,
               .output_count = ctx.output(kScores) ? kScores + 1 : 1});

  if (ctx.output(kScores)) {
    const Value of_keys = ctx.call(
        "slice", {results[kScores], ctx.integers(Extents{0}), places.in_view}, {{"axes", {-1}}});
    ctx.set_output(kScores, ctx.call("where", {visible, of_keys, zero}));
  }
  return results[kAttended];
}

void group_query_attention_decomposition(DecomposeContext& ctx) {
  const auto key_heads = ctx.attr<int64_t>("key_heads");
  const Value key = joined_operand(ctx, kKey);
  const Places places(ctx, key.shape()[kJoinedToken]);
  const Operands operands{
      .query =
          rotated_by_head(ctx, joined_operand(ctx, kQuery), ctx.attr<int64_t>("heads"), places),
      .keys = extend_cache(ctx, kPastKey, kPresentKey, rotated_by_head(ctx, key, key_heads, places),
                           places),
      .values = extend_cache(ctx, kPastValue, kPresentValue,
                             by_head(joined_operand(ctx, kValue), key_heads), places)};

  const bool needs_addend = ctx.input(kScoreBias) || ctx.input(kSinks) || ctx.output(kScores) ||
                            ctx.attr<double>("cap") > 0;
  const Value attended = needs_addend ? attend_with_addend(ctx, operands, places)
                                      : attend_within(ctx, operands.query, operands.keys,
                                                      operands.values, spans_of(ctx, places));
  ctx.set_output(kAttended, ctx.call("reshape", {swapped(attended),
                                                 ctx.sizes(ctx.output(kAttended).shape())}));
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("onnx.group_query_attention", group_query_attention_shape, group_query_attention_dtype)
      .doc(
          "Rotates queries and keys, appends keys and values to a cache so that each sequence "
          "has its length, and attends to it with heads that share keys. A cache that `evicts` "
          "keeps little more than the window.")
      .example("[[[0.], [0.]]], [[[1.], [2.]]], [[[2.], [4.]]], [2], 2", "[[[2.], [3.]]]")
      .input("query", kFloats)
      .input("key", kFloats)
      .optional()
      .input("value", kFloats)
      .optional()
      .input("lengths", DType::int32 | DType::int64)
      .contents_input("total", DType::int32 | DType::int64)
      .input("past_key", kFloats)
      .optional()
      .input("past_value", kFloats)
      .optional()
      .input("cos", kFloats)
      .optional()
      .input("sin", kFloats)
      .optional()
      .input("positions", DType::int64)
      .optional()
      .input("attention_bias", kFloats)
      .optional()
      .input("sinks", kFloats)
      .optional()
      .input("query_counts", DType::int32 | DType::int64)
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
      .attr("key_heads", 1)
      .range(1)
      .optional_attr<double>("scale")
      .attr("cap", 0.0)
      .attr("causal", true)
      .optional_attr<int64_t>("window")
      .range(1)
      .attr("evicts", false)
      .attr("interleaved", false)
      .attr("shown", "masked")
      .choices("masked|weights")
      .decompose(group_query_attention_decomposition);
}

}  // namespace tenon::onnx_format::heads::grouped
