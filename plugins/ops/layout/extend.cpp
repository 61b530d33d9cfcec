#include "extend.hpp"

#include <algorithm>
#include <cstring>
#include <optional>
#include <selection/copy_bytes.hpp>

namespace tenon::layout {
namespace {

using namespace sdk;

/// Neighbours in the output that are evenly spaced in the input, or else hold the constant.
struct SourceRun {
  int64_t length;
  int64_t offset = 0;
  int64_t stride = 0;
  bool is_constant = false;
};

/// An axis of the input, and its place in the output.
struct ExtendedAxis {
  int64_t size;
  int64_t stride;
  int64_t before;
  int64_t extended_size;

  [[nodiscard]] bool grows() const { return extended_size != size; }

  /// After how many places the output repeats itself.
  [[nodiscard]] int64_t period(Border border) const {
    if (border == Border::reflect) {
      return std::max<int64_t>(2 * (size - 1), 1);
    }
    return border == Border::wrap ? size : extended_size;
  }

  /// The run that starts at a place of the output. It may reach beyond the output's end.
  [[nodiscard]] SourceRun run_at(int64_t place, Border border) const {
    int64_t index = place - before;
    const bool is_outside = index < 0 || index >= size;
    if (is_outside && (border == Border::constant || border == Border::edge)) {
      return {.length = index < 0 ? -index : extended_size,
              .offset = index < 0 ? 0 : (size - 1) * stride,
              .is_constant = border == Border::constant};
    }

    if (is_outside) {
      index -= floor_quotient(index, period(border)) * period(border);
    }
    if (index < size) {
      return {.length = size - index, .offset = index * stride, .stride = stride};
    }
    const int64_t mirrored = period(border) - index;
    return {.length = mirrored, .offset = mirrored * stride, .stride = -stride};
  }
};

using ExtendedAxes = AxisVector<ExtendedAxis>;

/// At least two axes. One that does not grow joins the one before it if it can, for longer rows.
ExtendedAxes merged_axes(const TensorView& x, Ints extended, Ints befores, Border border) {
  const bool moves_whole_rows = border == Border::constant || border == Border::wrap;

  ExtendedAxes axes;
  for (int64_t index = 0; index < x.rank(); ++index) {
    const ExtendedAxis axis{x.size(index), x.stride(index), befores[index], extended[index]};
    if (axis.size == 1 && !axis.grows()) {
      continue;
    }

    if (axes.empty() || axis.grows() || axes.back().stride != axis.size * axis.stride ||
        (axes.back().grows() && !moves_whole_rows)) {
      axes.push_back(axis);
    } else {
      const ExtendedAxis outer = axes.back();
      axes.back() = {outer.size * axis.size, axis.stride, outer.before * axis.size,
                     outer.extended_size * axis.size};
    }
  }

  ExtendedAxes result;
  result.resize(std::max<int64_t>(2 - axes.size(), 0), {1, 0, 0, 1});
  result.append(axes);
  return result;
}

/// Writes one band of columns in the output's rows. Every row is made of the same runs.
template <typename T>
class BandWriter {
 public:
  BandWriter(const ExtendedAxes& axes, Border border, T constant, int64_t first, int64_t last)
      : axes_(&axes), border_(border), constant_(constant), first_(first), width_(last - first) {
    const int64_t end = first + std::min(width_, axes.back().period(border));
    for (int64_t column = first; column < end; column += runs_.back().length) {
      runs_.push_back(axes.back().run_at(column, border));
      runs_.back().length = std::min(runs_.back().length, end - column);
    }
  }

  void write_rows(const T* x, T* extended, int64_t begin, int64_t end) const {
    const ExtendedAxis& rows = (*axes_)[axes_->size() - 2];
    const int64_t row_length = axes_->back().extended_size;

    for (int64_t row = begin; row < end;) {
      const std::optional<int64_t> plane = plane_offset(row / rows.extended_size);
      const int64_t place = row % rows.extended_size;
      const SourceRun run = rows.run_at(place, border_);
      const int64_t count = std::min({run.length, rows.extended_size - place, end - row});

      for (int64_t step = 0; step < count; ++step, ++row) {
        T* to = extended + (row * row_length) + first_;
        if (!plane || run.is_constant) {
          std::fill_n(to, width_, constant_);
        } else {
          write_row(x, *plane + run.offset + (step * run.stride), to);
        }
      }
    }
  }

 private:
  /// Where a plane of the last two axes starts in the input, unless it holds only the constant.
  [[nodiscard]] std::optional<int64_t> plane_offset(int64_t plane) const {
    int64_t offset = 0;
    for (int64_t index = axes_->size() - 3; index >= 0; --index) {
      const ExtendedAxis& axis = (*axes_)[index];
      const SourceRun run = axis.run_at(plane % axis.extended_size, border_);
      if (run.is_constant) {
        return std::nullopt;
      }
      offset += run.offset;
      plane /= axis.extended_size;
    }
    return offset;
  }

  void write_row(const T* x, int64_t row_offset, T* to) const {
    int64_t written = 0;
    for (const SourceRun& run : runs_) {
      if (run.is_constant) {
        std::fill_n(to + written, run.length, constant_);
      } else if (run.stride == 1) {
        selection::copy_bytes(to + written, x + row_offset + run.offset, run.length * sizeof(T));
      } else {
        for (int64_t step = 0; step < run.length; ++step) {
          to[written + step] = x[row_offset + run.offset + (step * run.stride)];
        }
      }
      written += run.length;
    }

    // The runs make one period, and the rest follows by doubling.
    for (; written < width_; written *= 2) {
      selection::copy_bytes(to + written, to, std::min(written, width_ - written) * sizeof(T));
    }
  }

  const ExtendedAxes* axes_;
  Border border_;
  T constant_;
  int64_t first_;
  int64_t width_;
  AxisVector<SourceRun> runs_;
};

}  // namespace

void extend_input(const KernelContext& ctx, Ints befores, Border border, const void* value) {
  const TensorView given = ctx.input(0);
  const TensorView extended = ctx.output(0);
  Extents shape;
  Extents strides;
  shape.resize(extended.rank() - given.rank(), 1);
  strides.resize(shape.size(), 0);
  shape.append(given.shape());
  strides.append(given.strides());

  const TensorView x(given.dtype(), shape, strides, given.data());
  const ExtendedAxes axes = merged_axes(x, extended.shape(), befores, border);
  const int64_t columns = axes.back().extended_size;
  const int64_t rows = extended.count() / columns;

  const Threads threads = ctx.threads();
  visit_dtype<kUnsigned>(storage_dtype(x.dtype()), [&]<typename T>() {
    T constant = 0;
    if (value != nullptr) {
      std::memcpy(&constant, value, sizeof(T));
    }

    threads.parallel_for(columns, kParallelGrain, [&](int64_t first, int64_t last) {
      const BandWriter<T> band(axes, border, constant, first, last);
      threads.parallel_for(rows, grain_for(last - first), [&](int64_t begin, int64_t end) {
        band.write_rows(x.data<T>(), extended.data<T>(), begin, end);
      });
    });
  });
}

}  // namespace tenon::layout
