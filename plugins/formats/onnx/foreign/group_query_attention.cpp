// Attention over a cache in which each sequence of the batch has its own length.

#include <cmath>
#include <cstdint>
#include <string_view>
#include <tenon/plugin.hpp>

#include "foreign/heads.hpp"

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
  require(ctx.has_input(kQueryCounts) || !surely_less(past + added, total), "the total length of ",
          total, " runs past the cache\nit holds ", past, " tokens, and ", added, " are new");

  const Shape scores = query.with_size(kFeature, total);
  ctx.set_output(kPresentKey, keys.with_size(kToken, max(past, total)));
  ctx.set_output(kPresentValue, keys.with_size(kToken, max(past, total)));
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

/// Where the tokens of each sequence lie in the cache.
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

    const Dim past = ctx.input(kPastKey) ? ctx.input(kPastKey).shape()[kToken] : Dim(0);
    kept = checked(lengths - ctx.call("minimum", {counts, ctx.sizes({added})}), 0,
                   ctx.sizes({past}), "the tokens before the new ones must all be in the cache");
    capacity = ctx.call("maximum", {total, ctx.sizes({past})});
    of_queries = with_axes(lengths - counts, {1}) + numbers_below(ctx, tokens);
  }

  Value total;       ///< No sequence is longer.
  Value capacity;    ///< How many tokens the new cache has room for.
  Value lengths;     ///< Of each sequence, with its new tokens.
  Value kept;        ///< How many tokens of each come from the past.
  Value of_queries;  ///< With the axes (batch, queries).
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

Value appended(const DecomposeContext& ctx, int past, Value rows, const Places& places) {
  const Value cache = ctx.input(past) ? ctx.input(past) : part_of(rows, kToken, 0, 0);
  return ctx.call("onnx.append_rows", {cache, rows, places.kept, places.capacity});
}

/// Whether each query sees each key, in a shape that broadcasts to that of the scores.
Value is_visible(const DecomposeContext& ctx, const Places& places) {
  const Value keys = numbers_below(ctx, places.total);
  const Value queries = with_axes(places.of_queries, {kHead, kFeature});
  Value visible = ctx.call("less", {keys, with_axes(places.lengths, {1, 2, 3})});
  if (ctx.attr<bool>("causal")) {
    visible = ctx.call("logical_and", {visible, ctx.call("less_equal", {keys, queries})});
  }
  if (ctx.has_attr("window")) {
    const Value window = ctx.scalar(ctx.attr<int64_t>("window"), DType::int64);
    visible = ctx.call("logical_and", {visible, ctx.call("less", {queries - keys, window})});
  }
  return visible;
}

/// The operands of onnx.attention, by head.
struct Operands {
  Value query;
  Value keys;
  Value values;
  Value addend;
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

Values attend(const DecomposeContext& ctx, Operands operands) {
  Arguments arguments = {{"cap", ctx.attr<double>("cap")},
                         {"shown", ctx.attr<std::string_view>("shown")}};
  if (ctx.has_attr("scale")) {
    arguments.emplace_back("scale", ctx.attr<double>("scale"));
  }

  // A single token's heads that share keys attend as that many tokens, so no key is repeated.
  const Shape query = operands.query.shape();
  const bool heads_are_alike = !ctx.input(kScoreBias) && !ctx.input(kSinks) && !ctx.output(kScores);
  if (heads_are_alike && ctx.is_less(query[kToken], 2)) {
    const auto key_heads = ctx.attr<int64_t>("key_heads");
    const Shape groups{query[kBatch], key_heads, ctx.attr<int64_t>("heads") / key_heads,
                       query[kFeature]};
    const Value attended = ctx.call("onnx.attention",
                                    {ctx.call("reshape", {operands.query, ctx.sizes(groups)}),
                                     operands.keys, operands.values, operands.addend},
                                    arguments);
    return {ctx.call("reshape", {attended, ctx.sizes(query)})};
  }

  return ctx.add({.op = "onnx.attention",
                  .inputs = {operands.query, operands.keys, operands.values, operands.addend},
                  .arguments = arguments,
                  .output_count = ctx.output(kScores) ? kScores + 1 : 1});
}

void group_query_attention_decomposition(DecomposeContext& ctx) {
  const auto key_heads = ctx.attr<int64_t>("key_heads");
  const Value key = joined_operand(ctx, kKey);
  const Places places(ctx, key.shape()[kJoinedToken]);
  const Value keys = appended(ctx, kPastKey, rotated_by_head(ctx, key, key_heads, places), places);
  const Value values =
      appended(ctx, kPastValue, by_head(joined_operand(ctx, kValue), key_heads), places);
  ctx.set_output(kPresentKey, keys);
  ctx.set_output(kPresentValue, values);

  const auto up_to_total = [&](Value x, int64_t axis) {
    return ctx.call("slice", {x, ctx.integers(Extents{0}), places.total}, {{"axes", {axis}}});
  };
  const Value zero = ctx.scalar(0, key.dtype());
  const Value visible = is_visible(ctx, places);
  const Value bias = ctx.input(kScoreBias) ? ctx.input(kScoreBias) : zero;
  Operands operands{
      .query =
          rotated_by_head(ctx, joined_operand(ctx, kQuery), ctx.attr<int64_t>("heads"), places),
      .keys = up_to_total(keys, kToken),
      .values = up_to_total(values, kToken),
      .addend = ctx.call("where", {visible, bias, ctx.scalar(-INFINITY, key.dtype())})};
  if (ctx.input(kSinks)) {
    add_sinks(ctx, operands);
  }

  const Values results = attend(ctx, operands);
  ctx.set_output(kAttended, ctx.call("reshape", {swapped(results[kAttended]),
                                                 ctx.sizes(ctx.output(kAttended).shape())}));
  if (ctx.output(kScores)) {
    ctx.set_output(kScores, ctx.call("where", {visible, up_to_total(results[kScores], -1), zero}));
  }
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("onnx.group_query_attention", group_query_attention_shape, group_query_attention_dtype)
      .doc(
          "Rotates queries and keys, appends keys and values to a cache so that each sequence "
          "has its length, and attends to it with heads that share keys.")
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
      .attr("interleaved", false)
      .attr("shown", "masked")
      .choices("masked|weights")
      .decompose(group_query_attention_decomposition);
}

}  // namespace tenon::onnx_format::heads::grouped
