#include "conv_staging.hpp"

#include <algorithm>

#include "transpose_simd.hpp"

namespace tenon::nn {

using namespace sdk;

namespace {

/// The sizes and strides of an operand, with its axes in channels-last order.
struct OperandLayout {
  OperandLayout(const TensorContext& ctx, int input)
      : shape(ctx.input(input).shape()), strides(ctx.input(input).strides()) {
    if (!ctx.attr<bool>("channels_last") && shape.size() > 2) {
      std::rotate(shape.begin() + 1, shape.begin() + 2, shape.end());
      std::rotate(strides.begin() + 1, strides.begin() + 2, strides.end());
    }
  }

  [[nodiscard]] bool is_dense() const { return sdk::is_dense(shape, strides); }

  /// Whether it is dense with its channels first.
  [[nodiscard]] bool is_planar() const {
    if (shape.size() <= 2) {
      return false;
    }
    OperandLayout first = *this;
    std::rotate(first.shape.begin() + 1, first.shape.end() - 1, first.shape.end());
    std::rotate(first.strides.begin() + 1, first.strides.end() - 1, first.strides.end());
    return first.is_dense();
  }

  [[nodiscard]] int64_t batch() const { return shape[0]; }
  [[nodiscard]] int64_t pixels() const { return product(Ints(shape).subspan(1, shape.size() - 2)); }
  [[nodiscard]] int64_t channels() const { return shape.back(); }

  Extents shape;
  Extents strides;
};

/// Transposes each of `batch` dense matrices, in strips across its longer side.
void transpose_images(const float* from, float* to, int64_t batch, int64_t rows, int64_t columns,
                      Threads threads) {
  constexpr int64_t kStrip = 256;
  const bool is_wide = columns > rows;
  const int64_t strips = ceil_divide(std::max(rows, columns), kStrip).value();

  const auto transpose_strips = [&](int64_t begin, int64_t end) {
    for (int64_t item = begin; item < end; ++item) {
      const int64_t image = item / strips * rows * columns;
      const int64_t row = is_wide ? 0 : item % strips * kStrip;
      const int64_t column = is_wide ? item % strips * kStrip : 0;
      transpose_matrix({.from = from + image + (row * columns) + column,
                        .from_stride = columns,
                        .to = to + image + (column * rows) + row,
                        .to_stride = rows,
                        .rows = is_wide ? rows : std::min(kStrip, rows - row),
                        .columns = is_wide ? std::min(kStrip, columns - column) : columns});
    }
  };
  threads.parallel_for(batch * strips, grain_for(rows * columns / strips), transpose_strips);
}

}  // namespace

StagedInput::StagedInput(PrepareContext& ctx, int input) : input_(input) {
  if (ctx.has_input(input) && !OperandLayout(ctx, input).is_dense()) {
    copy_ = WorkspaceBuffer<float>(ctx, ctx.input(input).count());
  }
}

const float* StagedInput::get(const KernelContext& ctx) const {
  if (!copy_) {
    return ctx.has_input(input_) ? ctx.input(input_).data<float>() : nullptr;
  }

  auto* source = ctx.input(input_).data<float>();
  float* copy = copy_.data(ctx);
  const OperandLayout layout(ctx, input_);
  if (layout.is_planar()) {
    transpose_images(source, copy, layout.batch(), layout.channels(), layout.pixels(),
                     ctx.threads());
  } else {
    const Extents strides = dense_strides(layout.shape);
    copy_tensor({DType::float32, layout.shape, layout.strides, source},
                {DType::float32, layout.shape, strides, copy}, ctx.threads());
  }
  return copy;
}

StagedOutput::StagedOutput(PrepareContext& ctx) {
  const TensorView output = ctx.output(0);
  if (!ctx.attr<bool>("channels_last") && output.size(1) > 1 &&
      output.count(2, output.rank()) > 1) {
    copy_ = WorkspaceBuffer<float>(ctx, output.count());
  }
}

float* StagedOutput::get(const KernelContext& ctx) const {
  return copy_ ? copy_.data(ctx) : ctx.output(0).data<float>();
}

void StagedOutput::finish(const KernelContext& ctx) const {
  if (copy_) {
    const TensorView output = ctx.output(0);
    transpose_images(get(ctx), output.data<float>(), output.size(0), output.count(2, output.rank()),
                     output.size(1), ctx.threads());
  }
}

}  // namespace tenon::nn
