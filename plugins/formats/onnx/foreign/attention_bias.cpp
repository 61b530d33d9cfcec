#include "foreign/attention_bias.hpp"

#include <algorithm>
#include <cmath>

namespace tenon::onnx_format {
namespace {

using namespace sdk;

constexpr int64_t kUnboundedWindow = -1;

/// Wider than any sequence, and yet it can be taken from a place without overflow.
constexpr int64_t kWidestWindow = int64_t{1} << 60;

/// The size of one axis of `x`, as a vector of one.
Value size_along(const Builder& builder, Value x, int64_t axis) {
  const int64_t start = normalize_axis(axis, x.rank());
  return builder.call("shape", {x}, {{"start", start}, {"stop", start + 1}});
}

Value token_numbers(const Builder& builder, Value tokens) {
  const Value count = builder.call("squeeze", {size_along(builder, tokens, -2)});
  return builder.call("arange",
                      {builder.scalar(0, DType::int64), count, builder.scalar(1, DType::int64)});
}

/// The lengths, as a column.
Value lengths_per_batch(const DecomposeContext& ctx) {
  return ctx.call("expand_dims", {ctx.input(kAttentionLengths)}, {{"axes", {1}}});
}

/// Where each query stands among the keys, as a row. Over a cache, the queries are its last.
Value query_places(const DecomposeContext& ctx, Value query) {
  const Value places = ctx.call("expand_dims", {token_numbers(ctx, query)}, {{"axes", {0}}});
  if (const Value past = ctx.input(kAttentionPastKey)) {
    return places + size_along(ctx, past, -2);
  }
  return ctx.input(kAttentionLengths)
             ? places + (lengths_per_batch(ctx) - size_along(ctx, query, -2))
             : places;
}

}  // namespace

Value given_addend(const DecomposeContext& ctx, Value keys) {
  constexpr int64_t kScoresRank = 4;
  const Value mask = ctx.input(kAttentionMask);
  const Value zero = ctx.scalar(0, keys.dtype());
  const Value never = ctx.scalar(-INFINITY, keys.dtype());
  Value addend = mask.dtype() == DType::boolean
                     ? ctx.call("where", {mask, zero, never})
                     : ctx.call("cast", {mask}, {{"dtype", zero.dtype()}});

  Extents added_axes;
  while (added_axes.size() + mask.rank() < kScoresRank) {
    added_axes.push_back(added_axes.size());
  }
  addend = ctx.call("expand_dims", {addend}, {{"axes", Ints(added_axes)}});
  if (!ctx.attr<bool>("short_mask") || mask.rank() == 0 ||
      surely_equal(mask.shape().back(), keys.shape().at(-2))) {
    return addend;
  }

  const Value missing = size_along(ctx, keys, -2) - size_along(ctx, mask, -1);
  const Value others = ctx.integers(Shape::filled((2 * kScoresRank) - 1, 0).extents());
  return ctx.call("pad", {addend, ctx.call("concat", {others, missing}), never});
}

KeySpans spans_in_view(const DecomposeContext& ctx, Value query) {
  const int64_t before = std::min(ctx.attr<int64_t>("before"), kWidestWindow);
  const int64_t after =
      ctx.attr<bool>("causal") ? 0 : std::min(ctx.attr<int64_t>("after"), kWidestWindow);

  // Without a start or lengths, every query sees the first key.
  KeySpans spans{.may_be_empty = before != kUnboundedWindow || ctx.input(kAttentionLengths)};
  if (before != kUnboundedWindow) {
    spans.starts = query_places(ctx, query) - before;
  }
  if (after != kUnboundedWindow) {
    spans.stop_at(query_places(ctx, query) + (after + 1));
  }
  if (ctx.input(kAttentionLengths)) {
    spans.stop_at(lengths_per_batch(ctx));
  }
  return spans;
}

AttentionBias attention_bias(const DecomposeContext& ctx, Value query, Value keys) {
  const Value zero = ctx.scalar(0, query.dtype());
  const Value never = ctx.scalar(-INFINITY, query.dtype());

  Value addend = ctx.input(kAttentionMask) ? given_addend(ctx, keys) : Value();
  const KeySpans spans = spans_in_view(ctx, query);
  if (spans.starts || spans.stops) {
    const Value in_view = spans.contain(token_numbers(ctx, keys));
    addend = ctx.call("where", {in_view, addend ? addend : zero, never});
  }

  if (!ctx.input(kAttentionMask) && !spans.may_be_empty) {
    return {.addend = addend, .is_blind = {}};
  }

  const Value is_hidden = ctx.call("equal", {addend, never});
  return {.addend = addend,
          .is_blind = ctx.call("all", {is_hidden}, {{"axes", {-1}}, {"keepdims", true}})};
}

}  // namespace tenon::onnx_format
