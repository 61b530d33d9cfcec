#include "block_product.hpp"

namespace tenon::quant {
namespace {

constexpr int kLevelBits = 4;

void block_matmul_shape(ShapeContext& ctx) {
  const Shape x = ctx.input(kActivations);
  const Shape weight = ctx.input(kBlocks);
  require(x.rank() > 0, "'x' must have at least one axis, but is a scalar");
  if (ctx.has_input(kRoutes)) {
    require(weight.rank() == 4, "with 'routes', 'weight' must have rank 4, not the shape ", weight);
    ctx.unify_input(kRoutes, x.without_axis(-1), "'routes' must have an element for each row");
  } else {
    require(weight.rank() == 3, "'weight' must have the shape (columns, blocks, bytes), not ",
            weight);
  }

  if (ctx.has_attr("depth")) {
    ctx.unify(x.at(-1), ctx.attr<int64_t>("depth"),
              "'x' must have a column for each row of weights");
  }

  const auto block_size = ctx.attr<int64_t>("block_size");
  ctx.unify(weight.at(-2), ceil_divide(x.at(-1), block_size),
            "'weight' must have a block for each 'block_size' columns of 'x'");
  ctx.unify(weight.at(-1), pieces_of(block_size * bits_of(ctx), 8),
            "a block of 'weight' must have the bytes for 'block_size' values");

  const Dim columns = weight.at(-3);
  const Dim blocks = weight.without_axis(-1).count();
  unify_count(ctx, kBlockScales, blocks, "'scales' must have one element for each block");
  unify_count(ctx, kBlockZeros, blocks, "'zero_points' must have one element for each block");
  if (ctx.has_input(kBlockBias)) {
    ctx.unify_input(kBlockBias, {columns}, "'bias' must have one element for each column");
  }
  if (ctx.has_input(kLevels)) {
    require(bits_of(ctx) == kLevelBits && !ctx.has_input(kBlockZeros) && !ctx.attr<bool>("round_x"),
            "'levels' need 4 bits, and go with neither 'zero_points' nor 'round_x'");
    ctx.unify_input(kLevels, {1 << kLevelBits}, "'levels' must have 16 elements");
  }
  ctx.set_output(0, x.with_size(-1, columns));
}

void block_matmul_dtype(DTypeContext& ctx) {
  ctx.convert_input(kBlockScales, DType::float32);
  ctx.convert_input(kBlockBias, DType::float32);
  ctx.convert_input(kLevels, DType::float32);
  if (ctx.has_input(kBlockZeros) && ctx.input(kBlockZeros) != DType::uint8) {
    ctx.convert_input(kBlockZeros, DType::float32);
  }
  ctx.set_outputs(ctx.input(kActivations));
}

/// Rounds each block of the last axis to 127 steps of its largest magnitude.
Value rounded_by_blocks(const DecomposeContext& ctx, Value x, Dim block_count, int64_t block_size) {
  const Shape shape = x.shape();
  const Dim length = block_count * block_size;
  const Shape widths = Shape::filled(2 * shape.rank(), 0).with_size(-1, length - shape.at(-1));
  const Value blocks = in_shape(ctx.call("pad", {x, ctx.sizes(widths)}),
                                shape.with_size(-1, block_count).with_axis(-1, block_size));

  const Value peak =
      ctx.call("max", {ctx.call("abs", {blocks})}, {{"axes", {-1}}, {"keepdims", true}});
  const auto number = [&](float value) { return ctx.scalar(value, DType::float32); };
  const Value is_tiny = ctx.call("less", {peak, number(kTinyPeak)});
  const Value lift = ctx.call("where", {is_tiny, number(1 / kTinyPeak), number(1)});
  const Value factor = ctx.call(
      "where", {ctx.call("equal", {peak, number(0)}), number(0), INT8_MAX / (peak * lift)});
  const Value rounded = ctx.call("round", {blocks * lift * factor}) * (peak / INT8_MAX);
  return leading(in_shape(rounded, shape.with_size(-1, length)), -1, shape.at(-1));
}

/// The weights as floats, with the axes (matrices?, columns, depth).
Value dequantized_blocks(const DecomposeContext& ctx) {
  const auto block_size = ctx.attr<int64_t>("block_size");
  const Shape per_block = ctx.input(kBlocks).shape().with_size(-1, 1);
  const Value values = leading(
      ctx.call("unpack_bits", {ctx.input(kBlocks)}, {{"bits", bits_of(ctx)}}), -1, block_size);
  const Value zeros = ctx.input(kBlockZeros)
                          ? as_dtype(in_shape(ctx.input(kBlockZeros), per_block), DType::float32)
                          : ctx.scalar(1 << (bits_of(ctx) - 1), DType::float32);
  const Value steps = ctx.input(kLevels)
                          ? ctx.call("take", {ctx.input(kLevels), as_dtype(values, DType::int32)})
                          : as_dtype(values, DType::float32) - zeros;

  const Value blocks = steps * in_shape(ctx.input(kBlockScales), per_block);
  const Shape rows = per_block.without_axis(-1).with_size(-1, per_block.at(-2) * block_size);
  return leading(in_shape(blocks, rows), -1, ctx.input(kActivations).shape().at(-1));
}

void block_matmul_decomposition(DecomposeContext& ctx) {
  if (kHalves.contains(ctx.input(kActivations).dtype())) {
    compute_in_float32(ctx);
    return;
  }

  Value x = ctx.input(kActivations);
  if (ctx.attr<bool>("round_x")) {
    x = rounded_by_blocks(ctx, x, ctx.input(kBlocks).shape().at(-2),
                          ctx.attr<int64_t>("block_size"));
  }
  const Value weight = dequantized_blocks(ctx);
  const Value y = ctx.input(kRoutes) ? ctx.call("routed_matmul", {x, weight, ctx.input(kRoutes)})
                                     : ctx.call("matmul", {x, ctx.call("transpose", {weight})});
  ctx.set_output(0, ctx.input(kBlockBias) ? y + ctx.input(kBlockBias) : y);
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("block_matmul", block_matmul_shape, block_matmul_dtype)
      .doc(
          "Multiplies by a matrix that is packed as (columns, blocks, bytes), with a scale and "
          "zero point for each block of a column, and adds a bias. Zero points default to the "
          "middle of the range, and `depth` tells where a short last block ends. With `round_x`, "
          "each block of `x` is first rounded to 127 steps of its largest magnitude, which is "
          "faster. With `levels`, a value of 4 bits picks one of them. With `routes`, `weight` has "
          "a leading axis of matrices, as in `routed_matmul`.")
      .example("[[1., 10.]], uint8([[[169]], [[135]]]), [[2.], [0.5]], block_size=2",
               "[[42., -0.5]]")
      .input("x", kNarrowFloats)
      .input("weight", DType::uint8)
      .input("scales", kNarrowFloats)
      .input("zero_points", kNarrowFloats | DType::uint8)
      .optional()
      .input("bias", kNarrowFloats)
      .optional()
      .input("levels", kNarrowFloats)
      .optional()
      .input("routes", DType::int64)
      .optional()
      .output("y")
      .attr("bits", 4)
      .range(2, 8)
      .attr("block_size", 32)
      .range(1, kLongestBlock)
      .optional_attr<int64_t>("depth")
      .range(0)
      .attr("round_x", false)
      .decompose(block_matmul_decomposition)
      .kernel<BlockProduct>("cpu", {.dtypes = DType::float32});
}

}  // namespace tenon::quant
