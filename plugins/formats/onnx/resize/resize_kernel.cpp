// The CPU kernel of onnx.resize. A row runs along the last axis that changes, and its pixels hold
// all the axes after that. Rows of `x` are resampled first, and then mixed into those of the
// output.
#include <algorithm>
#include <cstring>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "resize/resize.hpp"

namespace tenon::onnx_format {
namespace {

using namespace sdk;

/// Longer sums would round too much, and are left to the decomposition.
constexpr int64_t kMostResizeTaps = 256;

/// Rows are cut into pieces of about so many elements, which stay in the cache.
constexpr int64_t kResizePiece = 8192;

/// One of the axes up to that of the rows. Unless it changes, it has no taps.
struct SampledAxis {
  [[nodiscard]] int64_t index(int64_t tap, int64_t pixel) const {
    return taps.indices.empty() ? pixel : taps.indices[(tap * new_size) + pixel];
  }

  [[nodiscard]] double weight(int64_t tap, int64_t pixel) const {
    return taps.weights.empty() ? 1 : taps.weights[(tap * new_size) + pixel];
  }

  [[nodiscard]] bool is_outside(int64_t pixel) const {
    return !taps.is_outside.empty() && taps.is_outside[pixel] != 0;
  }

  int64_t size;
  int64_t new_size;
  ResizeTaps taps = {};
};

/// A row of `x` that has a share in one of the output. No other such row has its slot.
struct SourceRow {
  int64_t row;
  int64_t slot;
  double weight;
};

/// Some pixels of a row.
struct Columns {
  int64_t begin;
  int64_t end;
};

/// Adjacent elements, and the weight that they have in a sum.
template <typename T>
struct Term {
  const T* items;
  T weight;
};

/// Adds up the terms that `term_at(index)` gives, two at a time: interpolation has an even number.
template <typename T, typename TermAt>
void add_terms(T* __restrict sums, int64_t length, int64_t terms, const TermAt& term_at) {
  for (int64_t term = 0; term < terms; term += 2) {
    const Term<T> first = term_at(term);
    const Term<T> second = term_at(term + 1);
    const auto pair_at = [=](int64_t index) {
      return (first.weight * first.items[index]) + (second.weight * second.items[index]);
    };

    if (term == 0) {
      for (int64_t index = 0; index < length; ++index) {
        sums[index] = pair_at(index);
      }
    } else {
      for (int64_t index = 0; index < length; ++index) {
        sums[index] += pair_at(index);
      }
    }
  }
}

class ResizeKernel {
 public:
  explicit ResizeKernel(PrepareContext& ctx)
      : is_nearest_(ctx.attr<std::string_view>("mode") == "nearest") {
    const TensorView x = ctx.input(kResized);
    const TensorView y = ctx.output(0);
    if (!is_nearest_ && x.dtype() != DType::float32 && x.dtype() != DType::float64) {
      decline();
    }

    const auto reals = [&](int input) {
      return ctx.has_input(input) ? reals_of(ctx.input(input)) : std::vector<double>();
    };
    const Extents sizes = ctx.has_input(kResizeSizes) ? ctx.integers(kResizeSizes) : Extents();
    const ResizeLists lists{reals(kResizeRegion), reals(kResizeScales), Shape(Ints(sizes))};

    // A first axis of size 1 gives even a call that changes nothing a row.
    axes_.push_back({1, 1});
    for (const auto& [axis, resizing] : changed_axes(ctx, x.shape(), y.shape(), lists)) {
      for (int64_t next = std::ssize(axes_) - 1; next <= axis; ++next) {
        axes_.push_back({x.size(next), y.size(next)});
      }
      axes_[axis + 1].taps = resize_taps(ctx, resizing);
    }
    pixel_length_ = y.count(std::ssize(axes_) - 1, y.rank());
    rows_ = y.count() / (axes_.back().new_size * pixel_length_);
    piece_pixels_ = std::clamp<int64_t>(kResizePiece / pixel_length_, 1, axes_.back().new_size);

    int64_t taps = 1;
    for (const SampledAxis& axis : axes_) {
      slots_ = taps;
      taps *= axis.taps.count;
      if (taps > kMostResizeTaps) {
        decline();
      }
    }
    if (slots_ > 1) {
      resampled_ = WorkspaceBuffer<>(
          ctx, Dim(slots_) * piece_pixels_ * pixel_length_ * element_bytes(x.dtype()),
          ctx.threads().count());
    }
  }

  void run(KernelContext& ctx) const {
    const int64_t pieces = ceil_divide(axes_.back().new_size, piece_pixels_).value();
    ctx.threads().parallel_for(pieces * rows_, grain_for(piece_pixels_ * pixel_length_),
                               [&](int64_t begin, int64_t end, int worker) {
                                 const DType dtype = ctx.input_dtype(kResized);
                                 if (is_nearest_) {
                                   visit_dtype<kUnsigned>(storage_dtype(dtype), [&]<typename T>() {
                                     write_pieces<T>(ctx, begin, end, worker);
                                   });
                                 } else if (dtype == DType::float32) {
                                   write_pieces<float>(ctx, begin, end, worker);
                                 } else {
                                   write_pieces<double>(ctx, begin, end, worker);
                                 }
                               });
  }

 private:
  /// Lists the rows that make one of the output. Returns false if that lies outside the region.
  bool find_sources(int64_t row, std::vector<SourceRow>& sources) const {
    sources.assign(1, {.row = 0, .slot = 0, .weight = 1});
    int64_t row_step = 1;
    int64_t slot_step = 1;
    for (auto axis = axes_.rbegin() + 1; axis != axes_.rend(); ++axis) {
      const int64_t pixel = row % axis->new_size;
      if (axis->is_outside(pixel)) {
        return false;
      }

      // The first tap comes last, as it overwrites what the others start from.
      const int64_t known = std::ssize(sources);
      sources.resize(known * axis->taps.count);
      for (int64_t tap = axis->taps.count - 1; tap >= 0; --tap) {
        const int64_t index = axis->index(tap, pixel);
        const int64_t slot = index % axis->taps.count;
        for (int64_t place = 0; place < known; ++place) {
          const SourceRow inner = sources[place];
          sources[(tap * known) + place] = {.row = inner.row + (index * row_step),
                                            .slot = inner.slot + (slot * slot_step),
                                            .weight = inner.weight * axis->weight(tap, pixel)};
        }
      }
      row /= axis->new_size;
      row_step *= axis->size;
      slot_step *= axis->taps.count;
    }
    return true;
  }

  /// Resamples a row of `x`. Integers stand for elements of any dtype, which are only picked.
  template <typename T>
  void resample(const T* row, Columns columns, T* results) const {
    const SampledAxis& axis = axes_.back();
    const int64_t length = pixel_length_;
    const int64_t count = columns.end - columns.begin;
    if (axis.taps.indices.empty()) {
      std::copy_n(row, length, results);
      return;
    }

    const int64_t* indices = axis.taps.indices.data() + columns.begin;
    const double* weights = axis.taps.weights.data() + columns.begin;
    for (int64_t pixel = 0; pixel < count; ++pixel, results += length) {
      if constexpr (std::is_integral_v<T>) {
        if (length == 1) {
          *results = row[indices[pixel]];
        } else {
          std::memcpy(results, row + (indices[pixel] * length), length * sizeof(T));
        }
      } else {
        add_terms(results, length, axis.taps.count, [&](int64_t tap) {
          const int64_t place = (tap * axis.new_size) + pixel;
          return Term<T>{row + (indices[place] * length), static_cast<T>(weights[place])};
        });
      }
    }
  }

  /// Gives the pixels outside the region their value, or with `is_whole` all.
  void fill_outside(const KernelContext& ctx, Columns columns, bool is_whole, void* results) const {
    visit_dtype(ctx.input_dtype(kResized), [&]<typename T>() {
      const T outside = to_element<T>(ctx.attr<double>("outside"));
      for (int64_t pixel = columns.begin; pixel < columns.end; ++pixel) {
        if (is_whole || axes_.back().is_outside(pixel)) {
          std::fill_n(static_cast<T*>(results) + ((pixel - columns.begin) * pixel_length_),
                      pixel_length_, outside);
        }
      }
    });
  }

  /// An item is one piece of one row. Adjacent items have the same columns, and share sources.
  template <typename T>
  void write_pieces(const KernelContext& ctx, int64_t begin, int64_t end, int worker) const {
    const SampledAxis& width = axes_.back();
    const bool is_cropped = ctx.attr<std::string_view>("coordinates") == "tf_crop_and_resize";
    std::vector<SourceRow> sources;
    std::vector<std::pair<int64_t, int64_t>> held(slots_, {-1, 0});

    for (int64_t item = begin; item < end; ++item) {
      const int64_t row = item % rows_;
      const int64_t first = item / rows_ * piece_pixels_;
      const Columns columns{first, std::min(first + piece_pixels_, width.new_size)};
      T* results = ctx.output(0).data<T>() + (((row * width.new_size) + first) * pixel_length_);
      if (!find_sources(row, sources)) {
        fill_outside(ctx, columns, true, results);
        continue;
      }

      const auto source_row = [&](const SourceRow& source) {
        return ctx.input(kResized).data<T>() + (source.row * width.size * pixel_length_);
      };
      if (slots_ == 1) {
        resample(source_row(sources.front()), columns, results);
      } else if constexpr (!std::is_integral_v<T>) {
        add_terms(results, (columns.end - first) * pixel_length_, slots_, [&](int64_t index) {
          const SourceRow& source = sources[index];
          T* slot = reinterpret_cast<T*>(resampled_.data(ctx, worker)) +
                    (source.slot * piece_pixels_ * pixel_length_);
          if (const std::pair piece(source.row, first); held[source.slot] != piece) {
            resample(source_row(source), columns, slot);
            held[source.slot] = piece;
          }
          return Term<T>{slot, static_cast<T>(source.weight)};
        });
      }
      if (is_cropped) {
        fill_outside(ctx, columns, false, results);
      }
    }
  }

  bool is_nearest_;
  std::vector<SampledAxis> axes_;

  // Of the output.
  int64_t pixel_length_ = 0;
  int64_t rows_ = 0;
  int64_t piece_pixels_ = 0;

  /// Each worker keeps the latest resampled piece of so many rows.
  int64_t slots_ = 1;
  WorkspaceBuffer<> resampled_;
};

}  // namespace

TENON_REGISTER(plugin) { plugin.kernel<ResizeKernel>("onnx.resize", "cpu"); }

}  // namespace tenon::onnx_format
