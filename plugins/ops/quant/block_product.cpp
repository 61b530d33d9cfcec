#include "block_product.hpp"

#include <algorithm>
#include <selection/routes.hpp>

#include "panel_tasks.hpp"

namespace tenon::quant {
namespace {

constexpr int64_t kFloatBytes = sizeof(float);
constexpr int64_t kSummaryBytes = sizeof(BlockSummary);

const float* floats_or_null(const KernelContext& ctx, int input) {
  return ctx.has_input(input) ? ctx.input(input).data<float>() : nullptr;
}

}  // namespace

BlockProduct::BlockProduct(PrepareContext& ctx)
    : routines_(&choose_routines(ctx)),
      rounds_(ctx.attr<bool>("round_x")),
      bits_(bits_of(ctx)),
      rows_(ctx.output(0).count(0, ctx.output(0).rank() - 1)),
      matrices_(ctx.has_input(kRoutes) ? ctx.input(kBlocks).size(0) : 1),
      columns_(ctx.input(kBlocks).size(-3)),
      depth_(ctx.input(kActivations).size(-1)),
      block_count_(ctx.input(kBlocks).size(-2)),
      block_size_(ctx.attr<int64_t>("block_size")),
      block_length_(pieces_of(block_size_, kBlockMultiple) * kBlockMultiple),
      panel_width_(rounds_ ? routines_->rounded_panel_width : routines_->panel_width),
      row_bytes_(block_count_ *
                 (rounds_ ? kSummaryBytes + block_length_ : kFloatBytes * block_length_)),
      weights_(ctx, kBlocks,
               layout(ctx.input(kBlocks).size(-1), block_length_ * bits_ / 32, kWordBytes)),
      scales_(ctx, kBlockScales, layout(kFloatBytes, 1, kFloatBytes), /*may_shorten=*/true) {
  if (ctx.has_input(kBlockZeros)) {
    const int64_t bytes = element_bytes(ctx.input_dtype(kBlockZeros));
    zeros_.emplace(ctx, kBlockZeros, layout(bytes, 1, bytes));
  }
  if (rounds_ || block_count_ * block_length_ != depth_) {
    staged_ = WorkspaceBuffer<>(ctx, Dim(rows_) * row_bytes_);
  }
}

BlockLayout BlockProduct::layout(int64_t bytes, int64_t words, int64_t word_bytes) const {
  return {.matrices = matrices_,
          .columns = columns_,
          .block_count = block_count_,
          .block_bytes = bytes,
          .block_words = words,
          .word_bytes = word_bytes,
          .panel_width = panel_width_};
}

void BlockProduct::stage_row(const float* x, std::byte* target) const {
  if (rounds_) {
    routines_->round_blocks({.x = x,
                             .length = depth_,
                             .block_size = block_size_,
                             .block_length = block_length_,
                             .bits = bits_,
                             .rounded = target});
    return;
  }

  auto* block = reinterpret_cast<float*>(target);
  std::fill_n(block, block_count_ * block_length_, 0.0F);
  for (int64_t first = 0; first < depth_; first += block_size_, block += block_length_) {
    std::copy_n(x + first, std::min(block_size_, depth_ - first), block);
  }
}

BlockPanel BlockProduct::first_panel(const KernelContext& ctx) const {
  return {.x = staged_ ? staged_.data(ctx) : ctx.input(kActivations).data(),
          .x_row_bytes = row_bytes_,
          .block_count = block_count_,
          .block_length = block_length_,
          .bits = bits_,
          .weights = weights_.data(ctx),
          .levels = floats_or_null(ctx, kLevels),
          .scales = scales_.data(ctx),
          .zeros = zeros_ ? zeros_->data(ctx) : nullptr,
          .has_short_scales = scales_.is_shortened(),
          .has_byte_zeros = zeros_ && ctx.input_dtype(kBlockZeros) == DType::uint8,
          .biases = floats_or_null(ctx, kBlockBias),
          .output = {.data = ctx.output(0).data(),
                     .row_bytes = columns_ * kFloatBytes,
                     .rows = rows_,
                     .columns = std::min(panel_width_, columns_)}};
}

void BlockProduct::multiply(Threads threads, const BlockPanel& whole, int64_t matrix,
                            int64_t first_row, int64_t row_count) const {
  const int64_t panels = pieces_of(columns_, panel_width_);
  const auto routine =
      rounds_ ? routines_->multiply_rounded_blocks : routines_->multiply_float_blocks;

  const auto multiply_panel = [&](int64_t index, int64_t first, int64_t rows) {
    const int64_t row = first_row + first;
    const int64_t column = index * panel_width_;
    const int64_t panels_before = (matrix * panels) + index;

    BlockPanel panel = whole;
    panel.x += row * row_bytes_;
    panel.weights += panels_before * weights_.panel_bytes();
    panel.scales += panels_before * scales_.panel_bytes();
    panel.zeros += zeros_ ? panels_before * zeros_->panel_bytes() : 0;
    panel.biases += whole.biases != nullptr ? column : 0;
    panel.output.data += (row * whole.output.row_bytes) + (column * kFloatBytes);
    panel.output.rows = rows;
    panel.output.columns = std::min(panel_width_, columns_ - column);
    routine(panel);
  };
  share_out_panels(threads, row_count, panels, panel_width_, depth_, multiply_panel);
}

void BlockProduct::run(KernelContext& ctx) const {
  if (staged_) {
    const float* x = ctx.input(kActivations).data<float>();
    ctx.threads().parallel_for(rows_, grain_for(2 * depth_), [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        stage_row(x + (row * depth_), staged_.data(ctx) + (row * row_bytes_));
      }
    });
  }

  const BlockPanel whole = first_panel(ctx);
  if (!ctx.has_input(kRoutes)) {
    multiply(ctx.threads(), whole, 0, 0, rows_);
    return;
  }
  selection::for_each_route(ctx.input(kRoutes), matrices_,
                            [&](int64_t matrix, int64_t first, int64_t count) {
                              multiply(ctx.threads(), whole, matrix, first, count);
                            });
}

}  // namespace tenon::quant
