#include "integer_product.hpp"

#include <algorithm>
#include <utility>

#include "integer_schema.hpp"
#include "panel_tasks.hpp"

namespace tenon::quant {
namespace {

constexpr int kSignBit = 0x80;

int single_zero(const KernelContext& ctx, int input) {
  return ctx.has_input(input) ? ctx.input(input).item<int>() : 0;
}

/// Gives each column of whole panels its element of a parameter, or 0.
template <DTypeSet kSet, typename Number>
void spread_over_columns(const KernelContext& ctx, int input, const ProductGeometry& geometry,
                         Number* target) {
  const WeightLayout& layout = geometry.weights;
  std::fill_n(target, layout.panel_count() * layout.panel_width, 0);
  if (!ctx.has_input(input)) {
    return;
  }

  const TensorView parameter = ctx.input(input);
  const int64_t stride = parameter.count() == 1 ? 0 : parameter.stride(-1);
  const int64_t count = layout.columns;
  visit_dtype<kSet>(parameter.dtype(), [&]<typename T>() {
    for (int64_t group = 0; group < layout.groups; ++group) {
      const T* source = parameter.data<T>() + (group * geometry.parameter_group_stride * stride);
      Number* columns = target + (group * layout.group_panels() * layout.panel_width);
      if (stride == 1) {
        std::copy_n(source, count, columns);
        continue;
      }
      for (int64_t column = 0; column < count; ++column) {
        columns[column] = source[column * stride];
      }
    }
  });
}

/// Pixels of any strides, to be made dense.
struct Pixels {
  const uint8_t* bytes;
  int64_t count;
  int64_t stride;
  int64_t channels;
  int64_t channel_stride;
};

void copy_flipped(const uint8_t* source, int64_t count, uint8_t flip, uint8_t* target) {
  std::transform(source, source + count, target, [flip](uint8_t byte) { return byte ^ flip; });
}

void copy_pixels(Pixels pixels, uint8_t flip, uint8_t* target) {
  if (pixels.channel_stride == 1 && pixels.stride == pixels.channels) {
    copy_flipped(pixels.bytes, pixels.count * pixels.channels, flip, target);
    return;
  }

  // Both sides of a transposition stay in the cache.
  constexpr int64_t kRun = 64;
  for (int64_t first = 0; first < pixels.count; first += kRun) {
    const int64_t last = std::min(pixels.count, first + kRun);
    for (int64_t channel = 0; channel < pixels.channels; ++channel) {
      const uint8_t* plane = pixels.bytes + (channel * pixels.channel_stride);
      for (int64_t pixel = first; pixel < last; ++pixel) {
        target[(pixel * pixels.channels) + channel] = plane[pixel * pixels.stride] ^ flip;
      }
    }
  }
}

}  // namespace

StagedBytes::StagedBytes(PrepareContext& ctx, const Extents& sizes, const Extents& corner,
                         int64_t slack)
    : sizes_(sizes), corner_(corner) {
  const TensorView x = ctx.input(kX);
  const Dim count = Shape(Ints(sizes)).count();
  if (slack > 0 || count.value() != x.count() || !x.is_dense() || x.dtype() == DType::int8) {
    copy_ = WorkspaceBuffer<uint8_t>(ctx, count + slack);
  }
}

const uint8_t* StagedBytes::find_line(const TensorView& x, int64_t line) const {
  const uint8_t* start = x.data<uint8_t>();
  for (int64_t axis = x.rank() - 3; axis >= 0; line /= sizes_[axis--]) {
    const int64_t index = (line % sizes_[axis]) - corner_[axis];
    if (index < 0 || index >= x.shape()[axis]) {
      return nullptr;
    }
    start += index * x.strides()[axis];
  }
  return start;
}

const uint8_t* StagedBytes::data(const KernelContext& ctx) const {
  const TensorView x = ctx.input(kX);
  if (!copy_) {
    return x.data<uint8_t>();
  }

  const bool is_vector = x.rank() == 1;
  const int64_t width = is_vector ? 1 : sizes_[x.rank() - 2];
  const int64_t left = is_vector ? 0 : corner_[x.rank() - 2];
  const int64_t right = left + (is_vector ? 1 : x.size(-2));
  const int64_t stride = is_vector ? 0 : x.stride(-2);
  const int64_t channels = x.size(-1);
  const uint8_t flip = x.dtype() == DType::int8 ? kSignBit : 0;
  const auto border = static_cast<uint8_t>(single_zero(ctx, kXZero) ^ flip);

  const auto stage = [&](int64_t begin, int64_t end) {
    for (int64_t line = begin / width; line * width < end; ++line) {
      const int64_t first = std::max<int64_t>(begin - (line * width), 0);
      const int64_t last = std::min(end - (line * width), width);
      const uint8_t* source = find_line(x, line);
      const int64_t from = source == nullptr ? last : std::clamp(left, first, last);
      const int64_t to = std::clamp(right, from, last);

      uint8_t* target = copy_.data(ctx) + (line * width * channels);
      std::fill(target + (first * channels), target + (from * channels), border);
      std::fill(target + (to * channels), target + (last * channels), border);
      if (from < to) {
        copy_pixels({source + ((from - left) * stride), to - from, stride, channels, x.stride(-1)},
                    flip, target + (from * channels));
      }
    }
  };
  ctx.threads().parallel_for(Shape(Ints(sizes_)).count().value() / channels, grain_for(channels),
                             stage);
  return copy_.data(ctx);
}

IntegerProduct::IntegerProduct(PrepareContext& ctx, ProductGeometry geometry)
    : routines_(&choose_routines(ctx)),
      geometry_(std::move(geometry)),
      weights_(ctx, kWeight, geometry_.weights) {
  const WeightLayout& layout = geometry_.weights;
  const int64_t columns = layout.panel_count() * layout.panel_width;
  initial_sums_ = WorkspaceBuffer<int32_t>(ctx, columns);
  weight_zeros_ = WorkspaceBuffer<int32_t>(ctx, columns);
  scales_ = WorkspaceBuffer<float>(ctx, columns);
  biases_ = WorkspaceBuffer<float>(ctx, columns);
  row_sums_ = WorkspaceBuffer<int32_t>(ctx, Dim(layout.groups) * std::ssize(geometry_.row_starts));
}

// The sum of (x - a)(w - b) is that of x w, less b times that of x, less a times that of (w - b).
// The last is known before any row is read. Unsigned arithmetic wraps as the vectors' does.
bool IntegerProduct::spread_parameters(const KernelContext& ctx, const int32_t* column_sums) const {
  int32_t* sums = initial_sums_.data(ctx);
  int32_t* zeros = weight_zeros_.data(ctx);
  spread_over_columns<DType::int32>(ctx, kOffset, geometry_, sums);
  spread_over_columns<kBytes>(ctx, kWeightZero, geometry_, zeros);
  spread_over_columns<DType::float32>(ctx, kScale, geometry_, scales_.data(ctx));
  spread_over_columns<DType::float32>(ctx, kBias, geometry_, biases_.data(ctx));

  const WeightLayout& layout = geometry_.weights;
  const uint32_t x_zero =
      single_zero(ctx, kXZero) + (ctx.input_dtype(kX) == DType::int8 ? kSignBit : 0);
  const int32_t shift = ctx.input_dtype(kWeight) == DType::uint8 ? kSignBit : 0;
  const auto depth = static_cast<uint32_t>(layout.depth());
  int32_t any_zero = 0;
  for (int64_t group = 0; group < layout.groups; ++group) {
    const int64_t first = group * layout.group_panels() * layout.panel_width;
    for (int64_t column = first, last = first + layout.columns; column < last; ++column) {
      zeros[column] -= shift;
      any_zero |= zeros[column];
      sums[column] -= x_zero * (column_sums[column] - (depth * zeros[column]));
    }
  }
  return any_zero != 0;
}

void IntegerProduct::sum_rows(const KernelContext& ctx, const uint8_t* x) const {
  const WeightLayout& layout = geometry_.weights;
  const int64_t rows = std::ssize(geometry_.row_starts);
  const auto sum_some = [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
      const uint8_t* row =
          x + (index / rows * geometry_.x_group_stride) + geometry_.row_starts[index % rows];
      uint32_t sum = 0;
      for (const int64_t start : geometry_.segment_starts) {
        sum += routines_->sum_bytes(row + start, layout.segment_length);
      }
      row_sums_.data(ctx)[index] = static_cast<int32_t>(sum);
    }
  };
  ctx.threads().parallel_for(layout.groups * rows, grain_for(layout.depth() / 8), sum_some);
}

void IntegerProduct::run(const KernelContext& ctx, const uint8_t* x) const {
  const PackedWeights weights = weights_.data(ctx);
  const bool has_zeros = spread_parameters(ctx, weights.column_sums);
  const bool has_row_sums = has_zeros && !geometry_.is_depthwise;
  if (has_row_sums) {
    sum_rows(ctx, x);
  }

  const WeightLayout& layout = geometry_.weights;
  const int64_t rows = std::ssize(geometry_.row_starts);
  const TensorView y = ctx.output(0);
  const int64_t y_bytes = element_bytes(y.dtype());
  const auto y_zero = static_cast<float>(single_zero(ctx, kYZero));
  const auto multiply =
      geometry_.is_depthwise ? routines_->multiply_depthwise : routines_->multiply_integers;

  const auto multiply_panel = [&](int64_t panel, int64_t first, int64_t count) {
    const int64_t group = panel / layout.group_panels();
    const int64_t column = panel % layout.group_panels() * layout.panel_width;
    const int64_t place = panel * layout.panel_width;
    const int64_t y_start =
        (group * geometry_.output_group_stride) + (first * geometry_.output_row_stride) + column;
    multiply({.x = x + (geometry_.is_depthwise ? column : group * geometry_.x_group_stride),
              .row_starts = geometry_.row_starts.data() + first,
              .segment_starts = geometry_.segment_starts,
              .segment_words = layout.segment_words(),
              .weights = weights.panels + (panel * layout.panel_bytes()),
              .is_narrow = weights.is_narrow,
              .initial_sums = initial_sums_.data(ctx) + place,
              .weight_zeros = has_zeros ? weight_zeros_.data(ctx) + place : nullptr,
              .scales = scales_.data(ctx) + place,
              .biases = biases_.data(ctx) + place,
              .row_sums = has_row_sums ? row_sums_.data(ctx) + (group * rows) + first : nullptr,
              .dtype = y.dtype(),
              .output_zero = y_zero,
              .output = {.data = y.data() + (y_start * y_bytes),
                         .row_bytes = geometry_.output_row_stride * y_bytes,
                         .rows = count,
                         .columns = std::min(layout.panel_width, layout.columns - column)}});
  };
  share_out_panels(ctx.threads(), rows, layout.panel_count(), layout.panel_width,
                   layout.panel_bytes() / layout.panel_width, multiply_panel);
}

}  // namespace tenon::quant
