#include <algorithm>
#include <optional>

#include "block_panels.hpp"
#include "operands.hpp"
#include "panel_tasks.hpp"
#include "routines.hpp"

namespace tenon::quant {
namespace {

enum BlockMatmulInput { kActivations, kBlocks, kBlockScales, kBlockZeros, kBlockBias };

void block_matmul_shape(ShapeContext& ctx) {
  const Shape x = ctx.input(kActivations);
  require(x.rank() > 0, "'x' must have at least one axis, but is a scalar");
  require(ctx.input(kBlocks).rank() == 3,
          "'weight' must have the shape (columns, blocks, bytes), not ", ctx.input(kBlocks));

  if (ctx.has_attr("depth")) {
    ctx.unify(x.at(-1), ctx.attr<int64_t>("depth"),
              "'x' must have a column for each row of weights");
  }

  const auto block_size = ctx.attr<int64_t>("block_size");
  const Shape weight = ctx.input(kBlocks);
  const Dim columns = weight[0];
  ctx.unify(weight[1], ceil_divide(x.at(-1), block_size),
            "'weight' must have a block for each 'block_size' columns of 'x'");
  ctx.unify(weight[2], pieces_of(block_size * bits_of(ctx), 8),
            "a block of 'weight' must have the bytes for 'block_size' values");

  unify_count(ctx, kBlockScales, columns * weight[1],
              "'scales' must have one element for each block");
  unify_count(ctx, kBlockZeros, columns * weight[1],
              "'zero_points' must have one element for each block");
  if (ctx.has_input(kBlockBias)) {
    ctx.unify_input(kBlockBias, {columns}, "'bias' must have one element for each column");
  }
  ctx.set_output(0, x.with_size(-1, columns));
}

void block_matmul_dtype(DTypeContext& ctx) {
  ctx.convert_input(kBlockScales, DType::float32);
  ctx.convert_input(kBlockBias, DType::float32);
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
  const Value is_zero = ctx.call("equal", {peak, ctx.scalar(0, DType::float32)});
  const Value divisor = ctx.call("where", {is_zero, ctx.scalar(1, DType::float32), peak});
  const Value rounded = ctx.call("round", {blocks / divisor * INT8_MAX}) * (peak / INT8_MAX);
  return leading(in_shape(rounded, shape.with_size(-1, length)), -1, shape.at(-1));
}

void block_matmul_decomposition(DecomposeContext& ctx) {
  if (kHalves.contains(ctx.input(kActivations).dtype())) {
    compute_in_float32(ctx);
    return;
  }

  const auto block_size = ctx.attr<int64_t>("block_size");
  const Shape per_block = ctx.input(kBlocks).shape().with_size(-1, 1);
  const Value values = ctx.call("unpack_bits", {ctx.input(kBlocks)}, {{"bits", bits_of(ctx)}});
  const Value zeros = ctx.input(kBlockZeros)
                          ? as_dtype(in_shape(ctx.input(kBlockZeros), per_block), DType::float32)
                          : ctx.scalar(1 << (bits_of(ctx) - 1), DType::float32);
  const Value blocks = (as_dtype(leading(values, -1, block_size), DType::float32) - zeros) *
                       in_shape(ctx.input(kBlockScales), per_block);

  Value x = ctx.input(kActivations);
  const Value weight =
      leading(in_shape(blocks, {per_block[0], per_block[1] * block_size}), -1, x.shape().at(-1));
  if (ctx.attr<bool>("round_x")) {
    x = rounded_by_blocks(ctx, x, per_block[1], block_size);
  }
  const Value y = ctx.call("matmul", {x, ctx.call("transpose", {weight})});
  ctx.set_output(0, ctx.input(kBlockBias) ? y + ctx.input(kBlockBias) : y);
}

class BlockMatmul {
 public:
  explicit BlockMatmul(PrepareContext& ctx)
      : routines_(&choose_routines(ctx)),
        bits_(bits_of(ctx)),
        rows_(ctx.output(0).count(0, ctx.output(0).rank() - 1)),
        columns_(ctx.input(kBlocks).size(0)),
        depth_(ctx.input(kActivations).size(-1)),
        block_count_(ctx.input(kBlocks).size(1)),
        block_size_(ctx.attr<int64_t>("block_size")),
        block_length_(pieces_of(block_size_, kBlockMultiple) * kBlockMultiple),
        weights_(ctx, kBlocks,
                 layout(ctx.input(kBlocks).size(2), block_length_ * bits_ / 32, kWordBytes)),
        scales_(ctx, kBlockScales, layout(sizeof(float), 1, sizeof(float))) {
    if (ctx.has_input(kBlockZeros)) {
      const int64_t bytes = element_bytes(ctx.input_dtype(kBlockZeros));
      zeros_.emplace(ctx, kBlockZeros, layout(bytes, 1, bytes));
    }

    if (ctx.attr<bool>("round_x")) {
      rounded_ = WorkspaceBuffer<int8_t>(ctx, Dim(rows_) * row_length());
      summaries_ = WorkspaceBuffer<BlockSummary>(ctx, Dim(rows_) * block_count_);
    } else if (row_length() != depth_) {
      filled_ = WorkspaceBuffer<float>(ctx, Dim(rows_) * row_length());
    }
  }

  void run(KernelContext& ctx) const {
    const float* x = ctx.input(kActivations).data<float>();
    if (rounded_ || filled_) {
      ctx.threads().parallel_for(rows_, grain_for(2 * depth_), [&](int64_t begin, int64_t end) {
        for (int64_t row = begin; row < end; ++row) {
          stage_row(ctx, x + (row * depth_), row);
        }
      });
    }
    multiply(ctx, filled_ ? filled_.data(ctx) : x);
  }

 private:
  [[nodiscard]] int64_t row_length() const { return block_count_ * block_length_; }

  [[nodiscard]] BlockLayout layout(int64_t bytes, int64_t words, int64_t word_bytes) const {
    return {.columns = columns_,
            .block_count = block_count_,
            .block_bytes = bytes,
            .block_words = words,
            .word_bytes = word_bytes,
            .panel_width = routines_->panel_width};
  }

  void stage_row(const KernelContext& ctx, const float* x, int64_t row) const {
    if (rounded_) {
      routines_->round_blocks({.x = x,
                               .length = depth_,
                               .block_size = block_size_,
                               .block_length = block_length_,
                               .bits = bits_,
                               .rounded = rounded_.data(ctx) + (row * row_length()),
                               .summaries = summaries_.data(ctx) + (row * block_count_)});
      return;
    }

    float* target = filled_.data(ctx) + (row * row_length());
    std::fill_n(target, row_length(), 0.0F);
    for (int64_t first = 0; first < depth_; first += block_size_, target += block_length_) {
      std::copy_n(x + first, std::min(block_size_, depth_ - first), target);
    }
  }

  void multiply(const KernelContext& ctx, const float* floats) const {
    const int64_t width = routines_->panel_width;
    const auto* weights = reinterpret_cast<const uint8_t*>(weights_.data(ctx));
    const auto* scales = reinterpret_cast<const float*>(scales_.data(ctx));
    const std::byte* zeros = zeros_ ? zeros_->data(ctx) : nullptr;
    const float* bias = ctx.has_input(kBlockBias) ? ctx.input(kBlockBias).data<float>() : nullptr;
    auto* y = ctx.output(0).data<float>();

    const auto multiply_panel = [&](int64_t index, int64_t first, int64_t rows) {
      const int64_t column = index * width;
      const int64_t place = column * block_count_;
      BlockPanel panel{
          .x = nullptr,
          .summaries = nullptr,
          .block_count = block_count_,
          .block_length = block_length_,
          .bits = bits_,
          .weights = weights + (index * weights_.panel_bytes()),
          .scales = scales + place,
          .byte_zeros = nullptr,
          .float_zeros = nullptr,
          .biases = bias == nullptr ? nullptr : bias + column,
          .output = {.data = reinterpret_cast<std::byte*>(y + (first * columns_) + column),
                     .row_bytes = columns_ * int64_t{sizeof(float)},
                     .rows = rows,
                     .columns = std::min(width, columns_ - column)}};
      if (rounded_) {
        panel.x = rounded_.data(ctx) + (first * row_length());
        panel.summaries = summaries_.data(ctx) + (first * block_count_);
      } else {
        panel.x = floats + (first * row_length());
      }
      if (zeros_ && ctx.input_dtype(kBlockZeros) == DType::uint8) {
        panel.byte_zeros = reinterpret_cast<const uint8_t*>(zeros) + place;
      } else if (zeros_) {
        panel.float_zeros = reinterpret_cast<const float*>(zeros) + place;
      }
      routines_->multiply_blocks(panel);
    };
    share_out_panels(ctx.threads(), rows_, pieces_of(columns_, width), width, depth_,
                     multiply_panel);
  }

  const Routines* routines_;
  int bits_;
  int64_t rows_;
  int64_t columns_;
  int64_t depth_;
  int64_t block_count_;
  int64_t block_size_;
  int64_t block_length_;  ///< With its filling.
  BlockPanels weights_;
  BlockPanels scales_;
  std::optional<BlockPanels> zeros_;
  WorkspaceBuffer<int8_t> rounded_;
  WorkspaceBuffer<BlockSummary> summaries_;
  WorkspaceBuffer<float> filled_;
};

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("block_matmul", block_matmul_shape, block_matmul_dtype)
      .doc(
          "Multiplies by a matrix that is packed as (columns, blocks, bytes), with a scale and "
          "zero point for each block of a column, and adds a bias. Zero points default to the "
          "middle of the range, and `depth` tells where a short last block ends. With `round_x`, "
          "each block of `x` is first rounded to 127 steps of "
          "its largest magnitude, which is faster.")
      .example("[[1., 10.]], uint8([[[169]], [[135]]]), [[2.], [0.5]], block_size=2",
               "[[42., -0.5]]")
      .input("x", kNarrowFloats)
      .input("weight", DType::uint8)
      .input("scales", kNarrowFloats)
      .input("zero_points", kNarrowFloats | DType::uint8)
      .optional()
      .input("bias", kNarrowFloats)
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
      .kernel<BlockMatmul>("cpu", {.dtypes = DType::float32});
}

}  // namespace tenon::quant
