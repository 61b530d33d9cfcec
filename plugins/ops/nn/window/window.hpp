#pragma once

#include <algorithm>
#include <cstdint>
#include <tenon/plugin.hpp>
#include <vector>

/// The sliding windows of convolution and pooling, which share the attributes `strides`, `pads`,
/// `dilations`, `padding` and `channels_last`.
namespace tenon::nn {

/// The taps of one window, from `first` up to `last`, that fall inside the input.
struct Taps {
  int64_t first;
  int64_t last;
  int64_t origin;  ///< Where tap 0 lies: before the input if it is negative.
  int64_t dilation;

  [[nodiscard]] int64_t count() const { return last - first; }
  [[nodiscard]] int64_t position(int64_t tap) const { return origin + (tap * dilation); }
};

/// How windows slide along one axis. The default one changes nothing.
struct WindowAxis {
  int64_t input = 1;
  int64_t output = 1;
  int64_t size = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t before = 0;
  int64_t after = 0;

  /// Whether each window is just the element at its own place.
  [[nodiscard]] bool is_identity() const {
    return size == 1 && stride == 1 && before == 0 && input == output;
  }

  /// The distance that a window covers.
  [[nodiscard]] int64_t span() const { return ((size - 1) * dilation) + 1; }

  /// The last window that does not reach beyond the input. It may lie outside the output.
  [[nodiscard]] int64_t last_whole() const {
    return sdk::floor_quotient(input + before - span(), stride);
  }

  /// How many of a window's taps lie within `distance` of its start.
  [[nodiscard]] int64_t taps_within(int64_t distance) const {
    if (distance <= 0) {
      return 0;
    }
    return std::min(size, dilation == 1 ? distance : ((distance - 1) / dilation) + 1);
  }

  [[nodiscard]] Taps taps(int64_t window) const {
    const int64_t origin = (window * stride) - before;
    return {.first = taps_within(-origin),
            .last = taps_within(input - origin),
            .origin = origin,
            .dilation = dilation};
  }
};

/// The windows of one call. A row runs along the last spatial axis, and rows are numbered through
/// the other spatial axes and all images.
struct Window {
  /// `x` and `output` are shapes in the call's layout, and `sizes` has one entry per spatial axis.
  Window(const sdk::Attributes& call, sdk::Ints x, sdk::Ints output, sdk::Ints sizes);

  [[nodiscard]] const WindowAxis& width() const { return axes.back(); }

  /// Calls `visit(input_row, first_tap)` for each row of the input that the windows of an output
  /// row cover. `first_tap` numbers that row's first tap within a window.
  template <typename Visit>
  void for_each_row(int64_t output_row, const Visit& visit) const {
    descend(0, output_row % output_rows, output_rows, output_row / output_rows, 0, visit);
  }

  std::vector<WindowAxis> axes;

  // Of one window, and of one image.
  int64_t tap_count;
  int64_t input_pixels;
  int64_t output_pixels;
  int64_t output_rows;

 private:
  template <typename Visit>
  void descend(size_t index, int64_t row, int64_t rows, int64_t input_row, int64_t tap_row,
               const Visit& visit) const {
    const WindowAxis& axis = axes[index];
    if (index + 1 == axes.size()) {
      visit(input_row, tap_row * axis.size);
      return;
    }

    rows /= axis.output;
    const Taps taps = axis.taps(row / rows);
    for (int64_t tap = taps.first; tap < taps.last; ++tap) {
      descend(index + 1, row % rows, rows, (input_row * axis.input) + taps.position(tap),
              (tap_row * axis.size) + tap, visit);
    }
  }
};

/// Declares the attributes of windows. With `may_crop`, negative pads cut the input short.
sdk::OperatorBuilder& add_window_attributes(sdk::OperatorBuilder& op, bool may_crop);

/// An entry of a list attribute, which must have `length` entries or be empty.
int64_t list_entry(const sdk::Attributes& call, const char* name, int64_t length, int64_t index,
                   int64_t if_empty);

/// The steps and explicit padding that a call gives to one of `rank` spatial axes.
WindowAxis declared_axis(const sdk::Attributes& call, int64_t axis, int64_t rank);

/// Whether `pads` gives the padding. Else it follows from the sizes.
bool has_explicit_padding(const sdk::Attributes& call);

/// The share of such a padding that goes before the input.
int64_t padding_before(const sdk::Attributes& call, int64_t total);

/// The distance that a window covers.
sdk::Dim window_span(sdk::Dim size, int64_t dilation);

/// Places in a call's tensors of this rank.
int64_t channel_axis(const sdk::Attributes& call, int64_t rank);
int64_t first_spatial_axis(const sdk::Attributes& call);

/// The shape of `x` with each spatial size replaced by the number of windows along that axis. With
/// `ceil_mode` a last window may overhang the end, unless it would start in the padding there.
sdk::Shape windowed_shape(const sdk::Attributes& call, const sdk::Shape& x, const sdk::Shape& sizes,
                          bool ceil_mode = false);

}  // namespace tenon::nn
