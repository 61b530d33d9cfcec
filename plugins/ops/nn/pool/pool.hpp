#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <tenon/plugin.hpp>

#include "fold_simd.hpp"
#include "window/sweep.hpp"

namespace tenon::nn {

/// The hooks of a pool, whose outputs have one shape, and of its gradient `(upstream, x)`.
void pool_shape(sdk::ShapeContext& ctx);
void pool_gradient_shape(sdk::ShapeContext& ctx);

/// Declares the attributes of windows, `kernel` and `ceil_mode`.
sdk::OperatorBuilder& add_pool_attributes(sdk::OperatorBuilder& op);

/// The windows of a pool of `x` to `y`, in either layout.
struct Pooling {
  Pooling(const sdk::Attributes& call, sdk::Ints x, sdk::Ints y);

  /// The elements of one row of `x`.
  [[nodiscard]] int64_t line_length() const { return window.width().input * lanes; }

  /// Where the elements of a pixel of `y` start.
  [[nodiscard]] int64_t output_place(int64_t row, int64_t column) const {
    return ((row * window.width().output) + column) * lanes;
  }

  /// Sets aside the workspace of `fold`.
  void prepare_fold(sdk::PrepareContext& ctx);

  /// Folds the windows of input 0 with `absorb(Fold<T>)`, and calls `finish(row, results)` on each
  /// row of output 0. A window that lies in the padding gives `initial`. The input rows that a row
  /// covers are folded into one line first, so that the longest loops run over adjacent elements.
  template <typename T, typename Absorb, typename Finish>
  void fold(sdk::KernelContext& ctx, T initial, Absorb absorb, Finish finish) const {
    const int64_t length = line_length();
    const T* x = ctx.input(0).data<T>();
    T* y = ctx.output(0).data<T>();

    const auto fold_rows = [&](int64_t begin, int64_t end, int worker) {
      T* line = reinterpret_cast<T*>(lines.data(ctx, worker));
      for (int64_t row = begin; row < end; ++row) {
        bool has_items = false;
        window.for_each_row(row, [&](int64_t input_row, int64_t) {
          absorb(Fold<T>{.items = x + (input_row * length),
                         .length = length,
                         .results = line,
                         .continues = has_items});
          has_items = true;
        });

        T* results = y + output_place(row, 0);
        for (const Span& span : columns->spans) {
          if (has_items && span.taps > 0) {
            absorb(fold_of(span, line, results));
          } else {
            std::fill_n(results + (span.first * lanes), span.count * lanes, initial);
          }
        }
        finish(row, results);
      }
    };
    ctx.threads().parallel_for(images * window.output_rows, sdk::grain_for(length), fold_rows);
  }

  /// The fold of a line into a span's part of a row. Windows one pixel apart make a single run.
  template <typename T>
  Fold<T> fold_of(const Span& span, const T* line, T* row) const {
    const bool adjoins = span.step == 1;
    return {.items = line + (span.origin * lanes),
            .length = adjoins ? span.count * lanes : lanes,
            .runs = adjoins ? 1 : span.count,
            .run_step = span.step * lanes,
            .taps = span.taps,
            .tap_step = span.taps > 1 ? columns->position_step * lanes : 0,
            .results = row + (span.first * lanes)};
  }

  /// Zeroes `gradient`, which has the shape of `x`, and calls `spread_row(row, worker)` for each
  /// row of `y`. Windows overlap, so an image stays with one thread.
  template <typename T, typename Spread>
  void spread(sdk::Threads threads, T* gradient, const Spread& spread_row) const {
    const int64_t count = window.input_pixels * lanes;
    threads.parallel_for(images, sdk::grain_for(count),
                         [&](int64_t begin, int64_t end, int worker) {
                           for (int64_t image = begin; image < end; ++image) {
                             std::fill_n(gradient + (image * count), count, T{0});
                             for (int64_t row = 0; row < window.output_rows; ++row) {
                               spread_row((image * window.output_rows) + row, worker);
                             }
                           }
                         });
  }

  Window window;

  /// The elements of a pixel. With channels first there is one, and each channel is an image.
  int64_t lanes;
  int64_t images;

  // Only for `fold`.
  std::optional<SweepAxis> columns = std::nullopt;
  sdk::WorkspaceBuffer<> lines = {};
};

}  // namespace tenon::nn
