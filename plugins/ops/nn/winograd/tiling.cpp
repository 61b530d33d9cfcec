#include "tiling.hpp"

#include <span>

namespace tenon::nn::winograd {
namespace {

bool is_square(const Window& window) {
  return window.axes.size() == 2 && std::ranges::all_of(window.axes, [](const WindowAxis& axis) {
           return axis.size == kTaps && axis.stride == 1 && axis.dilation == 1;
         });
}

bool is_line(const Window& window) {
  const WindowAxis& width = window.width();
  return width.size >= kTaps && width.size <= kMostTaps && width.stride == 1 &&
         width.dilation <= kMostDilation &&
         std::ranges::all_of(std::span(window.axes).first(window.axes.size() - 1),
                             &WindowAxis::is_identity);
}

/// Adds the output pixels of some tiles, joining neighbours.
void add_runs(const Tiling& tiling, TileRange range, std::vector<PixelRun>& runs) {
  const auto add = [&](int64_t begin, int64_t end) {
    if (!runs.empty() && runs.back().end == begin) {
      runs.back().end = end;
    } else if (begin < end) {
      runs.push_back({begin, end});
    }
  };

  tiling.for_each_stretch(range, [&](TileRange stretch) {
    const Tile first = tiling.tile(stretch.begin);
    const int64_t step = tiling.width.dilation;
    for (int64_t row = 0; row < first.rows; ++row) {
      const int64_t row_start = tiling.first_pixel(first, row) - first.left;
      const auto pixel = [&](int64_t place) {
        return row_start + std::min(place, tiling.width.output);
      };

      if (step == 1) {
        add(pixel(first.left), pixel(first.left + ((stretch.end - stretch.begin) * kTile)));
        continue;
      }

      // Tiles that interleave have each of their columns side by side.
      int64_t left = first.left;
      for (int64_t remaining = stretch.end - stretch.begin; remaining > 0;) {
        const int64_t together = std::min(remaining, step - (left % step));
        for (int64_t column = 0; column < kTile; ++column) {
          add(pixel(left + (column * step)), pixel(left + (column * step) + together));
        }
        left += together + ((kTile - 1) * step);
        remaining -= together;
      }
    }
  });
}

}  // namespace

bool Tiling::fits(const Window& window) { return is_square(window) || is_line(window); }

Tiling::Tiling(const Convolution& conv)
    : height(is_square(conv.window) ? conv.window.axes[0] : WindowAxis()),
      width(conv.window.width()),
      rows((height.output + kTile - 1) / kTile),
      columns((width.output / (kTile * width.dilation) * width.dilation) +
              std::min(width.dilation, width.output % (kTile * width.dilation))),
      count(conv.batch * (has_squares() ? rows : conv.window.output_rows) * columns) {}

Tile Tiling::tile(int64_t number) const {
  const int64_t row = number / columns;
  const int64_t column = number % columns;
  const int64_t top = row % rows * kTile;
  const int64_t left = (column * kTile) - (column % width.dilation * (kTile - 1));
  const int64_t room = width.output - left;
  return {
      .image = row / rows,
      .top = top,
      .left = left,
      .rows = std::min(kTile, height.output - top),
      .columns = room > (kTile - 1) * width.dilation ? kTile : ((room - 1) / width.dilation) + 1};
}

std::vector<PixelRun> Tiling::runs_of(TileRange range, const bool* verdicts, bool wanted) const {
  std::vector<PixelRun> runs;
  const bool* end = verdicts + range.end;
  for (const bool* next = verdicts + range.begin; next != end;) {
    const bool* first = std::find(next, end, wanted);
    next = std::find(first, end, !wanted);
    add_runs(*this, {first - verdicts, next - verdicts}, runs);
  }
  return runs;
}

}  // namespace tenon::nn::winograd
