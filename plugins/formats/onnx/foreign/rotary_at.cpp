#include <cstdint>
#include <tenon/plugin.hpp>

#include "foreign/heads.hpp"

namespace tenon::onnx_format::heads::rotating {
namespace {

enum Input : uint8_t { kX, kPositions, kCos, kSin };

Dim token_count(const Shape& x) { return x.at(-2); }

void rotary_at_shape(ShapeContext& ctx) {
  same_shape(ctx);
  const Shape x = ctx.input(kX);
  require(x.rank() == 3 || x.rank() == 4,
          "'x' must have the axes (batch, heads, tokens, features) or (batch, tokens, features)");

  const Shape table = shape_of_tables(ctx, kCos);
  const Dim pairs = table[1];
  if (const auto rotated = ctx.attr<int64_t>("rotated"); rotated > 0) {
    ctx.unify(2 * pairs, rotated, "'cos' and 'sin' must have a column for each rotated pair");
  }

  const auto heads = ctx.attr<int64_t>("heads");
  Dim features = x.back();
  if (x.rank() == 3) {
    features = heads > 0 ? floor_divide(x[2], heads) : 2 * pairs;
    const Dim count = heads > 0 ? Dim(heads) : max(floor_divide(x[2], features), 1);
    ctx.unify(x[2], count * features, "the features must divide into heads");
  }

  const bool counts_on = ctx.input(kPositions).rank() < 2;
  check_rotation(table, counts_on ? token_count(x) : 1, features);

  constexpr const char* kRule = "'positions' must be one number, or have the shape (batch, tokens)";
  if (counts_on) {
    ctx.unify(ctx.input(kPositions).count(), 1, kRule);
  } else {
    ctx.unify_input(kPositions, {x[0], token_count(x)}, kRule);
  }
}

void rotary_at_dtype(DTypeContext& ctx) {
  same_dtype(ctx);
  ctx.convert_input(kCos, ctx.input(kX));
  ctx.convert_input(kSin, ctx.input(kX));
}

void rotary_at_decomposition(DecomposeContext& ctx) {
  const Shape x = ctx.input(kX).shape();
  const Shape table = ctx.input(kCos).shape();
  const Value zero = ctx.scalar(0, DType::int64);

  Value positions = ctx.input(kPositions);
  if (positions.rank() < 2) {
    // All sequences share one row, if there are any.
    const Value row = positions + numbers_below(ctx, ctx.sizes({token_count(x)}));
    positions = part_of(with_axes(row, {0}), 0, 0, min(x[0], 1));
  }
  positions = ctx.call("onnx.checked", {positions, zero, ctx.sizes({table[0] - 1})},
                       {{"rule", "each position must have its row of cosines and sines"}});

  const int64_t rotated = 2 * table[1].value();
  const auto heads = ctx.attr<int64_t>("heads");
  ctx.set_output(0, ctx.call("onnx.rotary_embedding",
                             {ctx.input(kX), ctx.call("take", {ctx.input(kCos), positions}),
                              ctx.call("take", {ctx.input(kSin), positions})},
                             {{"heads", heads > 0 ? heads : x.back().value() / rotated},
                              {"rotated", rotated},
                              {"interleaved", ctx.attr<bool>("interleaved")}}));
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("onnx.rotary_at", rotary_at_shape, rotary_at_dtype)
      .doc(
          "Turns pairs of each head's features by the angles that two tables hold for each "
          "token's position. A single position is that of the first token.")
      .example("[[[1., 2.]]], [1], [[1.], [0.]], [[0.], [1.]]", "[[[-2., 1.]]]")
      .input("x", kFloats)
      .input("positions", DType::int64)
      .input("cos", kFloats)
      .input("sin", kFloats)
      .output("y")
      .attr("heads", 0)
      .range(0)
      .attr("rotated", 0)
      .range(0)
      .attr("interleaved", false)
      .decompose(rotary_at_decomposition);
}

}  // namespace tenon::onnx_format::heads::rotating
