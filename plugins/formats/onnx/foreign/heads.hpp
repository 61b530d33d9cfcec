/// What ONNX Runtime's kinds of attention, and its rotation of heads, share.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <tenon/plugin.hpp>

namespace tenon::onnx_format::heads {

using namespace sdk;

/// The axes of an operand whose heads lie side by side, and of one that is arranged by head.
enum JoinedAxis : uint8_t { kJoinedBatch, kJoinedToken, kJoinedFeature, kJoinedRank };
enum Axis : uint8_t { kBatch, kHead, kToken, kFeature, kRank };

/// The shape that `by_head` gives an input.
inline Shape shape_by_head(ShapeContext& ctx, int input, const char* name, Dim count) {
  const Shape x = ctx.input(input);
  require(x.rank() == kJoinedRank, "'", name,
          "' must have the axes (batch, tokens, features), but has rank ", x.rank());

  const Dim features = floor_divide(x[kJoinedFeature], count);
  ctx.unify(x[kJoinedFeature], count * features, "the features must divide into the heads");
  return {x[kJoinedBatch], count, x[kJoinedToken], features};
}

inline void check_score_bias(ShapeContext& ctx, int input, const Shape& scores) {
  if (!ctx.has_input(input)) {
    return;
  }

  constexpr const char* kRule =
      "'attention_bias' must have the shape (batch or 1, heads or 1, queries, keys)";
  const Shape bias = ctx.input(input);
  require(bias.rank() == kRank, kRule);
  for (int64_t axis = 0; axis < kRank; ++axis) {
    if (axis > kHead || surely_different(bias[axis], 1)) {
      ctx.unify(bias[axis], scores[axis], kRule, axis);
    }
  }
}

/// The shape (positions, pairs) of the input `cos` and of the table of sines after it.
inline Shape shape_of_tables(ShapeContext& ctx, int cos) {
  constexpr const char* kRule = "'cos' and 'sin' must have one shape, (positions, pairs)";
  require(ctx.input(cos).rank() == 2, kRule);
  const Shape table = ctx.unify_input(cos + 1, ctx.input(cos), kRule);
  require(!surely_less(table.count(), 1), "'cos' and 'sin' may not be empty");
  return table;
}

inline void check_rotation(const Shape& table, Dim positions, Dim features) {
  require(!surely_less(table[0], positions), "'cos' and 'sin' have ", table[0],
          " rows, which are too few for ", positions, " positions");
  require(!surely_less(features, 2 * table[1]), "a head has ", features,
          " features, which are too few for ", table[1], " pairs");
}

/// Exchanges the axes of heads and tokens.
inline Value swapped(Value x) { return x.owner().call("transpose", {x}, {{"axes", {0, 2, 1, 3}}}); }

/// Gives the heads of a joined operand an axis of their own.
inline Value by_head(Value x, int64_t count) {
  const Shape joined = x.shape();
  const Shape parted{joined[kJoinedBatch], joined[kJoinedToken], count,
                     floor_divide(joined[kJoinedFeature], count)};
  return swapped(x.owner().call("reshape", {x, x.owner().sizes(parted)}));
}

/// The numbers from 0 up to `count`.
inline Value numbers_below(const Builder& builder, Value count) {
  return builder.call("arange", {builder.scalar(0, DType::int64), builder.call("squeeze", {count}),
                                 builder.scalar(1, DType::int64)});
}

inline Value with_axes(Value x, std::initializer_list<int64_t> axes) {
  return x.owner().call("expand_dims", {x}, {{"axes", Ints(axes.begin(), axes.size())}});
}

/// The part of one axis from `start` up to `stop`.
inline Value part_of(Value x, int64_t axis, Dim start, Dim stop) {
  const Builder builder = x.owner();
  return builder.call("slice", {x, builder.sizes({start}), builder.sizes({stop})},
                      {{"axes", {axis}}});
}

}  // namespace tenon::onnx_format::heads
