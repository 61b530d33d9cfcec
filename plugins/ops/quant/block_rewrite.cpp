// Turns a product of floats with a dequantised constant into a `block_matmul`, so that the constant
// stays quantised. What repacks it is folded, and a bias after it is taken in.

#include <optional>

#include "block_product.hpp"
#include "patterns.hpp"
#include "routines.hpp"

namespace tenon::quant {
namespace {

/// For weights with one scale for a whole column. A longer block could need more filling.
constexpr int64_t kColumnBlock = 128;

/// A matrix of weights, and which of its axes the product sums over.
struct BlockedMatrix {
  Quantized weight;
  int64_t depth_axis;
  int64_t block_size;
};

/// The `spread_blocks` that makes a parameter, if its blocks run along the depth.
std::optional<Node> spread_along_depth(const RewriteContext& ctx, Value parameter,
                                       int64_t depth_axis) {
  const std::optional<Node> spread = ctx.producer(parameter, "spread_blocks");
  const bool fits = spread && parameter.rank() == 2 &&
                    normalize_axis(spread->attr<int64_t>("axis"), 2) == depth_axis;
  return fits ? spread : std::nullopt;
}

Value with_columns_first(Value matrix, int64_t depth_axis) {
  return depth_axis == 0 ? matrix.owner().call("transpose", {matrix}) : matrix;
}

/// A scale or zero point as (columns, blocks). Absent if it varies within a block.
Value per_block(const RewriteContext& ctx, const BlockedMatrix& matrix, Value parameter) {
  const std::optional<Node> spread = spread_along_depth(ctx, parameter, matrix.depth_axis);
  if (spread && spread->attr<int64_t>("block_size") == matrix.block_size) {
    return with_columns_first(spread->input(0), matrix.depth_axis);
  }

  const Value column = along_axis(parameter, 1 - matrix.depth_axis, 2);
  if (!column) {
    return {};
  }
  const Shape shape = matrix.weight.steps.shape();
  const Shape blocks{shape[1 - matrix.depth_axis],
                     ceil_divide(shape[matrix.depth_axis], matrix.block_size)};
  return ctx.call("broadcast_to", {in_shape(column, {column.shape()[0], 1}), ctx.sizes(blocks)});
}

/// The bits that each of some integers came from.
int source_bits(const RewriteContext& ctx, Value steps) {
  std::optional<Node> node = ctx.producer(steps);
  while (node && (node->op() == "reshape" || node->op() == "slice")) {
    node = ctx.producer(node->input(0));
  }
  return node && node->op() == "unpack_bits" ? bits_of(*node) : 8;
}

/// Integers of some bits as (columns, blocks, bytes), with signed ones moved up to start at 0.
Value packed_blocks(const RewriteContext& ctx, const BlockedMatrix& matrix, int bits) {
  Value values = with_columns_first(matrix.weight.steps, matrix.depth_axis);
  if (values.dtype() == DType::int8) {
    values = as_dtype(values, DType::uint8) + (1 << (bits - 1));
  }

  const Shape shape = values.shape();
  const Dim blocks = ceil_divide(shape[1], matrix.block_size);
  const Dim filling = (blocks * matrix.block_size) - shape[1];
  const int64_t fields = 8 / bits;
  values = in_shape(ctx.call("pad", {values, ctx.sizes({0, 0, 0, filling})}),
                    {shape[0], blocks, matrix.block_size / fields, fields});

  const auto field = [&](int64_t index) {
    return ctx.call("take", {values, ctx.scalar(index, DType::int64)}, {{"axis", -1}});
  };
  Value bytes = field(0);
  for (int64_t index = 1; index < fields; ++index) {
    bytes = bytes + (field(index) * (1 << (index * bits)));
  }
  return bytes;
}

void start_block_matmul(RewriteContext& ctx) {
  const std::optional<Node> transpose = ctx.producer(ctx.input(1), "transpose");
  const bool is_flipped =
      transpose && ctx.input(1).rank() == 2 &&
      (!transpose->has_attr("axes") || normalize_axis(transpose->attr<Ints>("axes")[0], 2) == 1);
  const std::optional<Quantized> weight =
      dequantized_from(ctx, is_flipped ? transpose->input(0) : ctx.input(1));
  if (!weight || !weight->steps.is_constant() || weight->steps.rank() != 2 ||
      ctx.output().dtype() != DType::float32) {
    return;
  }

  BlockedMatrix matrix{
      .weight = *weight, .depth_axis = is_flipped ? 1 : 0, .block_size = kColumnBlock};
  if (const std::optional<Node> spread =
          spread_along_depth(ctx, weight->scale, matrix.depth_axis)) {
    matrix.block_size = spread->attr<int64_t>("block_size");
  }
  const Value scales = per_block(ctx, matrix, weight->scale);
  Value zeros = per_block(ctx, matrix, weight->zero);
  if (!scales || !zeros || matrix.block_size > kLongestBlock) {
    return;
  }

  int bits = source_bits(ctx, weight->steps);
  bits = matrix.block_size * bits % 8 == 0 ? bits : 8;
  if (single_number(weight->zero) == 0 && zeros.dtype() == DType::int8) {
    zeros = Value();
  } else if (zeros.dtype() == DType::int8) {
    zeros = as_dtype(zeros, DType::float32) + (1 << (bits - 1));
  }
  ctx.set_output(
      0, ctx.call("block_matmul", {ctx.input(0), packed_blocks(ctx, matrix, bits), scales, zeros},
                  {{"bits", bits}, {"block_size", matrix.block_size}}));
}

void absorb_block_bias(RewriteContext& ctx) {
  for (const int side : {0, 1}) {
    const std::optional<Node> product = ctx.sole_producer(ctx.input(side), "block_matmul");
    const Value addend = ctx.input(1 - side);
    if (!product || product->input(kBlockBias) || product->output().dtype() != DType::float32 ||
        addend.dtype() != DType::float32 ||
        !surely_equal(product->output().shape(), ctx.output().shape())) {
      continue;
    }

    const Value bias = along_axis(addend, -1, ctx.output().rank());
    if (bias && surely_equal(bias.shape()[0], ctx.output().shape().back())) {
      Values inputs = product->inputs();
      inputs.resize(kBlockInputCount);
      inputs[kBlockBias] = bias;
      ctx.set_output(0, ctx.call("block_matmul", inputs, product->arguments()));
      return;
    }
  }
}

}  // namespace

TENON_REGISTER(plugin) {
  // A product of two quantised factors has become an integer one by then.
  plugin.rewrite("block_matmul", "matmul", start_block_matmul,
                 {.device = "cpu", .stage = stages::kCleanUp + 1, .takes_symbols = true});
  plugin.rewrite("block_matmul_bias", "add", absorb_block_bias,
                 {.device = "cpu", .stage = stages::kEpilogue, .takes_symbols = true});
}

}  // namespace tenon::quant
