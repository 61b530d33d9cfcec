#include "pixel_block.hpp"

#include <algorithm>
#include <tuple>

#include "conv/filter_panels.hpp"

namespace tenon::nn {

PixelBlock::PixelBlock(const Sweep& sweep, const PanelLayout& layout)
    : slice_rows(sdk::ceil_divide(layout.depth(), sdk::ceil_divide(layout.depth(), kMostSliceRows))
                     .value()),
      sweep_(sweep),
      layout_(layout) {}

void PixelBlock::assign(std::span<const PixelRun> runs) {
  stretches_.clear();
  segments.clear();
  passes.clear();

  const int64_t width = sweep_.width().output;
  int64_t pixels = 0;
  for (const PixelRun run : runs) {
    pixels += run.count();
    for (int64_t row = run.begin / width; row * width < run.end; ++row) {
      add_stretches(row, run.begin - (row * width), run.end - (row * width));
    }
  }
  std::ranges::sort(stretches_, {}, [](const Stretch& one) {
    return std::tuple(one.kind, one.span, one.row, one.first);
  });

  origins.resize(pixels);
  places.resize(pixels);
  int64_t pixel = 0;
  for (auto next = stretches_.begin(); next != stretches_.end();) {
    const Stretch& example = *next;
    const int64_t first_pixel = pixel;
    for (; next != stretches_.end() && next->kind == example.kind && next->span == example.span;
         ++next) {
      add_pixels(*next, pixel);
      pixel += next->count;
    }
    add_passes(example, first_pixel, pixel);
  }
  std::ranges::sort(passes, {},
                    [](const Pass& pass) { return std::pair(pass.slice, pass.first_pixel); });
}

void PixelBlock::add_stretches(int64_t row, int64_t begin, int64_t end) {
  const Sweep::Row taps = sweep_.row(row);
  for (const Span& span : sweep_.width().spans) {
    const Span part = sweep_.width().part_of(span, begin, end);
    if (part.count > 0) {
      stretches_.push_back({.kind = taps.kind,
                            .row = row,
                            .input_row = taps.input_row,
                            .span = &span,
                            .first = part.first,
                            .count = part.count,
                            .origin = part.origin});
    }
  }
}

void PixelBlock::add_pixels(const Stretch& stretch, int64_t first_pixel) {
  const SweepAxis& width = sweep_.width();
  const int64_t channels = layout_.groups * layout_.channels;
  const int64_t filters = layout_.groups * layout_.filters;
  const int64_t origin_step = stretch.span->step * channels;
  const int64_t place_step = std::min(width.output_step, width.output) * filters;

  int64_t origin = ((stretch.input_row * width.input) + stretch.origin) * channels;
  int64_t place = ((stretch.row * width.output) + stretch.first) * filters;
  for (int64_t pixel = first_pixel, end = pixel + stretch.count; pixel < end; ++pixel) {
    origins[pixel] = origin;
    places[pixel] = place;
    origin += origin_step;
    place += place_step;
  }
}

void PixelBlock::add_segments(const Stretch& example) {
  const SweepAxis& width = sweep_.width();
  const Span& span = *example.span;
  const int64_t channels = layout_.groups * layout_.channels;
  const bool taps_adjoin = layout_.groups == 1 && width.position_step == 1;
  const int64_t joined_taps = taps_adjoin ? span.taps : 1;

  sweep_.for_each_row(example.row, [&](int64_t input_row, int64_t first_tap) {
    for (int64_t tap = 0; tap < span.taps; tap += joined_taps) {
      const int64_t distance =
          ((input_row - example.input_row) * width.input) + (tap * width.position_step);
      const int64_t first =
          (first_tap + span.first_tap + (tap * width.tap_step)) * layout_.channels;
      const int64_t end = first + (joined_taps * layout_.channels);

      // No segment reaches into the next slice.
      for (int64_t row = first; row < end; row += segments.back().rows) {
        segments.push_back({.offset = (distance * channels) + row - first,
                            .row = row,
                            .rows = std::min(end - row, slice_rows - (row % slice_rows))});
      }
    }
  });
}

void PixelBlock::add_passes(const Stretch& example, int64_t first_pixel, int64_t end_pixel) {
  const int64_t earliest = std::ssize(segments);
  add_segments(example);

  // Pixels without any tap still need a pass, which writes them.
  const int64_t latest = std::ssize(segments);
  int64_t end = earliest;
  do {
    const int64_t first = end;
    const int64_t slice = first < latest ? segments[first].row / slice_rows : 0;
    while (end < latest && segments[end].row < (slice + 1) * slice_rows) {
      ++end;
    }
    passes.push_back({.slice = slice,
                      .first_pixel = first_pixel,
                      .end_pixel = end_pixel,
                      .first_segment = first,
                      .end_segment = end,
                      .earliest_segment = earliest,
                      .is_last = end == latest});
  } while (end < latest);
}

}  // namespace tenon::nn
