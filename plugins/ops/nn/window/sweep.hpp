#pragma once

#include <cstdint>
#include <vector>

#include "window.hpp"

namespace tenon::nn {

/// Whether a call computes the windows from the image, or the image from the windows.
enum class Direction { forward, transposed };

/// Evenly spaced outputs along an axis, at which the same taps meet the input.
struct Span {
  int64_t phase;  ///< `first` modulo the axis's `output_step`.
  int64_t first;
  int64_t count;

  int64_t first_tap;
  int64_t taps;

  /// Where the first tap of the first output reads, and how much further that of the next does.
  int64_t origin;
  int64_t step;
};

/// Which taps and inputs make each output along an axis.
struct SweepAxis {
  SweepAxis(const WindowAxis& axis, Direction direction);

  [[nodiscard]] const Span& span_at(int64_t position) const;

  /// Where the first tap of one of a span's outputs reads.
  [[nodiscard]] int64_t origin_at(const Span& span, int64_t position) const {
    return span.origin + ((position - span.first) / output_step * span.step);
  }

  /// The outputs of a span that lie from `begin` up to `end`.
  [[nodiscard]] Span part_of(Span span, int64_t begin, int64_t end) const;

  int64_t input;
  int64_t output;
  int64_t size;

  // Within a span: from one output to the next, from one tap to the next, and between their inputs.
  int64_t output_step = 1;
  int64_t tap_step = 1;
  int64_t position_step = 1;

  /// By phase, and then by place.
  std::vector<Span> spans;
};

/// Windows as each output sees them, in either direction. No tap of a span lies in the padding, or
/// between the inputs of a transposed convolution. Rows are numbered as in a Window.
struct Sweep {
  Sweep(const std::vector<WindowAxis>& windows, Direction direction);

  /// One row, in which each pixel is its own window.
  static Sweep pointwise(int64_t pixels) {
    return {{{.input = pixels, .output = pixels}}, Direction::forward};
  }

  [[nodiscard]] const SweepAxis& width() const { return axes.back(); }

  /// Rows of one kind have the same taps. The first of those reads `input_row`.
  struct Row {
    int64_t kind;
    int64_t input_row;
  };

  [[nodiscard]] Row row(int64_t output_row) const;

  /// Calls `visit(input_row, first_tap)` for each row that an output row reads, by rising taps.
  template <typename Visit>
  void for_each_row(int64_t output_row, const Visit& visit) const {
    descend(0, output_row % output_rows, output_rows, output_row / output_rows, 0, visit);
  }

  std::vector<SweepAxis> axes;

  /// Of one image.
  int64_t output_rows = 1;

 private:
  template <typename Visit>
  void descend(size_t index, int64_t row, int64_t rows, int64_t input_row, int64_t tap_row,
               const Visit& visit) const {
    const SweepAxis& axis = axes[index];
    if (index + 1 == axes.size()) {
      visit(input_row, tap_row * axis.size);
      return;
    }

    rows /= axis.output;
    const Span& span = axis.span_at(row / rows);
    const int64_t origin = (input_row * axis.input) + axis.origin_at(span, row / rows);
    for (int64_t tap = 0; tap < span.taps; ++tap) {
      descend(index + 1, row % rows, rows, origin + (tap * axis.position_step),
              (tap_row * axis.size) + span.first_tap + (tap * axis.tap_step), visit);
    }
  }
};

}  // namespace tenon::nn
