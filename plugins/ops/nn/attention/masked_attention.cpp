// Attention as decoders and masked encoders need it, with no mask or key repeated in memory.

#include <cmath>
#include <numerics/precision.hpp>

#include "attention.hpp"

namespace tenon::nn::attention {
namespace {

void masked_attention_shape(ShapeContext& ctx) {
  require(ctx.has_input(kVisible) == ctx.has_input(kFill),
          "'visible' and 'fill' must be given together");
  const Dim heads = operand_shape(ctx, kQuery, "query")[kHead];
  const Dim key_heads = operand_shape(ctx, kKey, "key")[kHead];
  if (heads.is_known() && key_heads.is_known()) {
    ctx.unify(heads, floor_divide(heads, max(key_heads, 1)) * key_heads,
              "the heads of 'query' must be a multiple of those of 'key'");
  }

  const Shape scores = infer_result(ctx, true);
  for (const int input : {kVisible, kFill, kFactor}) {
    check_broadcast(
        ctx, input, scores,
        "'visible', 'fill' and 'factor' must broadcast to (batch, heads, queries, keys)");
  }
  for (const int input : {kStarts, kStops}) {
    check_broadcast(ctx, input, {scores[0], scores[2]},
                    "'starts' and 'stops' must broadcast to (batch, queries)");
  }
}

void masked_attention_dtype(DTypeContext& ctx) {
  DType dtype = ctx.input(kQuery);
  for (const int input : {kKey, kValue, kMask, kFill, kFactor}) {
    dtype = ctx.has_input(input) ? promote(dtype, ctx.input(input)) : dtype;
  }
  for (const int input : {kQuery, kKey, kValue, kMask, kFill, kFactor}) {
    ctx.convert_input(input, dtype);
  }
  ctx.set_output(0, dtype);
}

/// The size of an axis, as a scalar.
Value size_along(Value x, int64_t axis) {
  const Builder builder = x.owner();
  return builder.call("take", {builder.call("shape", {x}), builder.scalar(axis, DType::int64)});
}

Value numbers_below(Value count) {
  const Builder builder = count.owner();
  return builder.call("arange",
                      {builder.scalar(0, DType::int64), count, builder.scalar(1, DType::int64)});
}

/// The key or value, with each head repeated for the heads of the query that share it.
Value for_each_head(const DecomposeContext& ctx, int input) {
  const Value query = ctx.input(kQuery);
  const Value shared = ctx.input(input);
  if (query.has_rank() && shared.has_rank() &&
      surely_equal(query.shape()[kHead], shared.shape()[kHead])) {
    return shared;
  }

  const Value heads = size_along(query, kHead);
  const Value owners =
      ctx.call("floor_divide", {numbers_below(heads) * size_along(shared, kHead), heads});
  return ctx.call("take", {shared, owners}, {{"axis", int64_t{kHead}}});
}

/// The call's mask, with minus infinity outside each query's span. It may be absent.
Value mask_within_spans(const DecomposeContext& ctx) {
  Value mask = ctx.input(kMask);
  const Value query = ctx.input(kQuery);
  for (const int input : {kStarts, kStops}) {
    if (!ctx.input(input)) {
      continue;
    }

    const Value as_matrix = ctx.input(input) + ctx.call("zeros", {ctx.integers(Extents{1, 1})},
                                                        {{"dtype", DType::int64}});
    const Value bounds = ctx.call("expand_dims", {as_matrix}, {{"axes", {1, 3}}});
    const Value places = numbers_below(size_along(ctx.input(kKey), kToken));
    const Value is_within = ctx.call(input == kStarts ? "greater_equal" : "less", {places, bounds});
    mask = ctx.call("where", {is_within, mask ? mask : numerics::number_like(query, 0),
                              numerics::number_like(query, -INFINITY)});
  }
  return mask;
}

void masked_attention_decomposition(DecomposeContext& ctx) {
  if (kHalves.contains(ctx.input(kQuery).dtype())) {
    compute_in_float32(ctx);
    return;
  }

  const Value visible = ctx.input(kVisible);
  const Value factor = ctx.input(kFactor);
  const Value keys = for_each_head(ctx, kKey);
  const Value values = for_each_head(ctx, kValue);
  const Value mask = mask_within_spans(ctx);
  if (!visible && !factor) {
    Arguments arguments = {{"zero_masked_rows", ctx.attr<bool>("zero_masked_rows")}};
    if (ctx.has_attr("scale")) {
      arguments.emplace_back("scale", ctx.attr<double>("scale"));
    }
    ctx.set_output(0, ctx.call("attention", {ctx.input(kQuery), keys, values, mask}, arguments));
    return;
  }

  Value scores = scaled_scores(ctx, keys);
  scores = factor ? scores * factor : scores;
  scores = mask ? scores + mask : scores;
  scores = visible ? ctx.call("where", {visible, scores, ctx.input(kFill)}) : scores;
  Value weights = weights_of(ctx, scores);
  if (visible && ctx.attr<bool>("zero_hidden")) {
    weights = ctx.call("where", {visible, weights, numerics::number_like(weights, 0)});
  }
  ctx.set_output(0, weighted_sum(weights, values));
}

}  // namespace

TENON_REGISTER(plugin) {
  OperatorBuilder& op =
      plugin.op("masked_attention", masked_attention_shape, masked_attention_dtype)
          .doc(
              "Is `attention` in which neighbouring heads may share keys and values, the scores "
              "are multiplied by `factor` before the mask is added, the mask is minus infinity "
              "outside each query's keys from `starts` up to `stops`, and a score that is not "
              "`visible` is `fill`, with the weight 0 if `zero_hidden`.")
          .example(
              "[[[[0.], [0.]]]], [[[[1.]], [[2.]], [[3.]]]], [[[[2.]], [[4.]], [[9.]]]], stops=2",
              "[[[[3.], [3.]]]]")
          .input("query", kFloats)
          .input("key", kFloats)
          .input("value", kFloats)
          .input("mask", kFloats)
          .optional()
          .input("visible", DType::boolean)
          .optional()
          .input("fill", kFloats)
          .optional()
          .input("starts", DType::int64)
          .optional()
          .input("stops", DType::int64)
          .optional()
          .input("factor", kFloats)
          .optional()
          .output("attended")
          .optional_attr<double>("scale")
          .attr("zero_masked_rows", false)
          .attr("zero_hidden", false)
          .decompose(masked_attention_decomposition);
  add_one_query_kernel(op);
  add_many_queries_kernel(op);
}

}  // namespace tenon::nn::attention
