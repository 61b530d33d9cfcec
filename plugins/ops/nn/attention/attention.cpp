#include "attention.hpp"

#include <algorithm>
#include <cmath>
#include <numerics/precision.hpp>

namespace tenon::nn::attention {
namespace {

Value swap_tokens_and_heads(Value x) {
  return x.owner().call("transpose", {x}, {{"axes", {0, 2, 1, 3}}});
}

Value scaled(const DecomposeContext& ctx, Value x) {
  if (ctx.has_attr("scale")) {
    return x * ctx.attr<double>("scale");
  }

  const Value query = ctx.input(kQuery);
  if (query.has_rank() && query.shape().at(kFeature).is_known()) {
    return x * default_scale(query.shape().at(kFeature).value());
  }
  const Value size = ctx.call("shape", {query}, {{"start", -1}});
  const Value features = ctx.call("maximum", {size, ctx.scalar(1, DType::int64)});
  return x / ctx.call("sqrt", {ctx.call("cast", {features}, {{"dtype", x.dtype()}})});
}

void attention_shape(ShapeContext& ctx) { infer_result(ctx, false); }

void attention_decomposition(DecomposeContext& ctx) {
  if (kHalves.contains(ctx.input(kQuery).dtype())) {
    compute_in_float32(ctx);
    return;
  }

  const Value scores = scaled_scores(ctx, ctx.input(kKey));
  const Value masked = ctx.input(kMask) ? scores + ctx.input(kMask) : scores;
  ctx.set_output(0, weighted_sum(weights_of(ctx, masked), ctx.input(kValue)));
}

}  // namespace

Shape operand_shape(const ShapeContext& ctx, int input, const char* name) {
  const Shape shape = ctx.partial_input(input).value_or(Shape::filled(kRank, Dim::unknown()));
  require(shape.rank() == kRank, "'", name,
          "' must have the axes (batch, tokens, heads, features), but has rank ", shape.rank());
  return shape;
}

void check_broadcast(ShapeContext& ctx, int input, const Shape& target, const char* rule) {
  if (!ctx.has_input(input)) {
    return;
  }

  const Shape shape = ctx.input(input);
  require(shape.rank() <= target.rank(), rule, ", but has rank ", shape.rank());
  for (int64_t axis = 0; axis < shape.rank(); ++axis) {
    if (surely_different(shape[axis], 1)) {
      ctx.unify(shape[axis], target.at(axis - shape.rank()), rule, axis);
    }
  }
}

Shape infer_result(ShapeContext& ctx, bool shares_keys) {
  const Shape query = operand_shape(ctx, kQuery, "query");
  const Shape given = operand_shape(ctx, kKey, "key");
  const Dim key_heads = shares_keys ? given[kHead] : query[kHead];
  const Dim features = operand_shape(ctx, kValue, "value")[kFeature];

  const Shape key =
      ctx.unify_input(kKey, {query[kBatch], given[kToken], key_heads, query[kFeature]},
                      "'key' must have the batch, heads and features of 'query'");
  const Shape value = ctx.unify_input(kValue, key.with_size(kFeature, features),
                                      "'value' must have the batch, tokens and heads of 'key'");
  const Dim heads = shares_keys ? query[kHead] : value[kHead];
  ctx.set_output(0, {value[kBatch], query[kToken], heads, value[kFeature]});

  const Shape scores{value[kBatch], heads, query[kToken], value[kToken]};
  check_broadcast(ctx, kMask, scores, "'mask' must broadcast to (batch, heads, queries, keys)");
  return scores;
}

double default_scale(int64_t features) {
  return 1 / std::sqrt(static_cast<double>(std::max<int64_t>(features, 1)));
}

bool scales_queries(const Attributes& call) {
  return !call.has_attr("scale") || std::abs(call.attr<double>("scale")) < 1;
}

Value scaled_scores(const DecomposeContext& ctx, Value keys) {
  const Value columns = ctx.call("transpose", {keys}, {{"axes", {0, 2, 3, 1}}});
  const Value queries = swap_tokens_and_heads(ctx.input(kQuery));
  return scales_queries(ctx) ? ctx.call("matmul", {scaled(ctx, queries), columns})
                             : scaled(ctx, ctx.call("matmul", {queries, columns}));
}

Value weights_of(const DecomposeContext& ctx, Value scores) {
  using namespace numerics;
  if (!ctx.attr<bool>("zero_masked_rows")) {
    return ctx.call("softmax", {scores});
  }

  // A row that has no softmax is kept away from it, as its NaNs would reach the gradients.
  const Value peak =
      ctx.call("max", {scores, ctx.integers(Extents{-1}), number_like(scores, -INFINITY)},
               {{"keepdims", true}});
  const Value is_void =
      ctx.call("logical_or", {ctx.call("isinf", {peak}), ctx.call("isnan", {peak})});
  return replaced(ctx.call("softmax", {replaced(scores, is_void, 0)}), is_void, 0);
}

Value weighted_sum(Value weights, Value values) {
  return swap_tokens_and_heads(
      weights.owner().call("matmul", {weights, swap_tokens_and_heads(values)}));
}

TENON_REGISTER(plugin) {
  OperatorBuilder& op =
      plugin.op("attention", attention_shape, promote_inputs)
          .doc(
              "Computes softmax(query @ key.T * scale + mask) @ value for each head of tensors "
              "with the axes (batch, tokens, heads, features).")
          .example(
              "[[[[0.]]]], [[[[1.]], [[2.]], [[3.]]]], [[[[2.]], [[4.]], [[9.]]]], [0., 0., -inf]",
              "[[[[3.]]]]")
          .input("query", kFloats)
          .input("key", kFloats)
          .input("value", kFloats)
          .input("mask", kFloats)
          .optional()
          .output("attended")
          .optional_attr<double>("scale")
          .attr("zero_masked_rows", false)
          .decompose(attention_decomposition);
  add_one_query_kernel(op);
  add_many_queries_kernel(op);
}

}  // namespace tenon::nn::attention
