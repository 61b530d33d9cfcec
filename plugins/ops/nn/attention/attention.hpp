/// What `attention` and `masked_attention` share. The first has the first inputs of the second.
#pragma once

#include <cstdint>
#include <tenon/plugin.hpp>

namespace tenon::nn::attention {

using namespace sdk;

enum Input : uint8_t { kQuery, kKey, kValue, kMask, kVisible, kFill, kStarts, kStops, kFactor };

/// The axes of the query, key, value and result.
enum Axis : uint8_t { kBatch, kToken, kHead, kFeature, kRank };

/// Sets the output's shape, and gives that of the scores: (batch, heads, queries, keys). If heads
/// share keys, the caller checks their number.
Shape infer_result(ShapeContext& ctx, bool shares_keys);

/// The shape of the query, key or value, whose rank is known to be right even if it is not given.
Shape operand_shape(const ShapeContext& ctx, int input, const char* name);

/// Requires an input, if the call has it, to broadcast to `target`.
void check_broadcast(ShapeContext& ctx, int input, const Shape& target, const char* rule);

double default_scale(int64_t features);

/// A scale that shrinks goes into the queries, as their products with the keys might overflow.
bool scales_queries(const Attributes& call);

/// The products of the call's queries with `keys`, scaled, as (batch, heads, queries, keys).
Value scaled_scores(const DecomposeContext& ctx, Value keys);

/// The softmax of masked scores, as the call's "zero_masked_rows" asks for it.
Value weights_of(const DecomposeContext& ctx, Value scores);

/// The result for weights with the axes of the scores.
Value weighted_sum(Value weights, Value values);

/// The CPU's kernels. The first takes only some calls, so it is added first.
void add_one_query_kernel(OperatorBuilder& op);
void add_many_queries_kernel(OperatorBuilder& op);

}  // namespace tenon::nn::attention
