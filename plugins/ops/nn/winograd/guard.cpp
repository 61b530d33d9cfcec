#include "guard.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <mutex>
#include <ranges>
#include <span>
#include <vector>

#include "conv/coarse_weights.hpp"

namespace tenon::nn::winograd {
namespace {

using namespace sdk;

/// Each tap of a filter must have this much of an even share, and so many weights may be 0.
constexpr float kLeastTapShare = 0.1F;
constexpr float kMostZeroShare = 0.25F;

// Within these magnitudes no transform overflows, or loses digits to underflow.
constexpr float kLeastMagnitude = 0x1p-100F;
constexpr float kMostFilterMagnitude = 0x1p30F;
constexpr float kMostPixelMagnitude = 0x1p54F;

/// Even a channel that no filter heeds goes through the transforms.
constexpr float kLeastChannelWeight = 0x1p-20F;

/// Widens the bounds on each channel's weight to hold for one more panel. A filter that the
/// transforms would serve badly on any input makes the least weights 0, which no tile can pass.
void survey_panel(const Panel& panel, std::span<float> most, std::span<float> least) {
  const int64_t depth = panel.taps * panel.channels;
  std::vector<float> totals((panel.taps + 1) * panel.width);
  std::vector<float> scales(panel.width);
  total_taps(panel, totals.data());

  for (int64_t filter = 0; filter < panel.width; ++filter) {
    const auto column_of = [&](const float* rows, int64_t count) {
      const auto at = [=, width = panel.width](int64_t row) {
        return rows[(row * width) + filter];
      };
      return std::views::iota(int64_t{0}, count) | std::views::transform(at);
    };
    float total = 0;
    for (const float tap_total : column_of(totals.data(), panel.taps)) {
      total += tap_total;
    }
    if (total == 0) {
      continue;
    }

    const float lightest_tap = std::ranges::min(column_of(totals.data(), panel.taps));
    const float zero_share =
        totals[(panel.taps * panel.width) + filter] / static_cast<float>(depth);
    const bool is_ordinary =
        total >= kLeastMagnitude && total <= kMostFilterMagnitude &&
        lightest_tap >= kLeastTapShare * total / static_cast<float>(panel.taps) &&
        zero_share <= kMostZeroShare && !is_coarse(column_of(panel.weights, depth));
    if (!is_ordinary) {
      std::ranges::fill(least, 0.0F);
      return;
    }
    scales[filter] = static_cast<float>(panel.channels) / total;
  }
  bound_channels(panel, scales.data(), most.data(), least.data());
}

/// Weighs `count` pixels of a row from the column `first` on, and writes that from `place` on.
/// Padding, and a row that is null, weighs nothing.
void weigh_row(const float* row, int64_t width, int64_t first, int64_t count,
               const ChannelWeights& weights, Masses& masses, int64_t place) {
  for (Masses::Plane* plane : {&masses.most, &masses.least, &masses.peak}) {
    std::fill_n(&(*plane)[place], count + Masses::kMargin, 0.0F);
  }

  const int64_t begin = std::max<int64_t>(first, 0);
  const int64_t end = std::min(first + count, width);
  if (row != nullptr && begin < end) {
    weigh_pixels(row + (begin * weights.channels), end - begin, weights, masses,
                 place + begin - first);
  }
}

/// `place` is that of the tile's first window, and `pitch` leads from one row to the next.
bool is_even(const Tile& tile, const Masses& masses, int64_t place, int64_t pitch, int64_t step) {
  float heaviest = 0;
  float allowance = kMostPixelMagnitude;
  for (int64_t row = 0; row < tile.rows; ++row) {
    for (int64_t column = 0; column < tile.columns; ++column) {
      const int64_t window = place + (row * pitch) + (column * step);
      heaviest = std::max(heaviest, masses.heaviest[window]);
      allowance = std::min(allowance, masses.allowance[window]);
    }
  }
  return heaviest >= kLeastMagnitude && heaviest <= allowance;
}

void judge_stretch(const Tiling& tiling, TileRange stretch, const float* x,
                   const ChannelWeights& weights, bool* verdicts) {
  const WindowAxis& width = tiling.width;
  const Tile first = tiling.tile(stretch.begin);
  const int64_t windows =
      tiling.tile(stretch.end - 1).left - first.left + 1 + ((kTile - 1) * width.dilation);
  const int64_t pitch = windows + width.span() - 1;

  Masses masses;
  for (int64_t row = 0; row < first.rows + tiling.height.size - 1; ++row) {
    const int64_t start = tiling.input_row_start(first, row);
    weigh_row(start < 0 ? nullptr : x + (start * weights.channels), width.input,
              first.left - width.before, pitch, weights, masses, row * pitch);
  }

  std::array<int64_t, kMostTaps> taps;
  const int64_t tap_count = tiling.height.size * width.size;
  for (int64_t tap = 0; tap < tap_count; ++tap) {
    taps[tap] = (tap / width.size * pitch) + (tap % width.size * width.dilation);
  }
  judge_windows(masses, ((first.rows - 1) * pitch) + windows, std::span(taps).first(tap_count));

  for (int64_t number = stretch.begin; number < stretch.end; ++number) {
    const Tile tile = tiling.tile(number);
    verdicts[number] = is_even(tile, masses, tile.left - first.left, pitch, width.dilation);
  }
}

// The pixels of a stretch of squares, and of lines.
static_assert(kPatch * ((kMostBlockTiles * kTile) + kTaps) <= Masses::kMostPixels);
static_assert((kMostBlockTiles * kTile) + (((2 * kTile) + kMostTaps) * kMostDilation) <=
              Masses::kMostPixels);

}  // namespace

void survey_filters(const Panels& panels, float* rows, Threads threads) {
  const PanelLayout& layout = panels.layout;
  const int64_t channels = layout.channels;
  const int64_t width = layout.width;
  const int64_t panel_length = layout.panel_length();
  const std::span most(rows, channels);
  const std::span least(rows + channels, channels);
  std::ranges::fill(most, kLeastChannelWeight);
  std::ranges::fill(least, 1.0F);

  std::mutex mutex;
  const auto survey_panels = [&](int64_t begin, int64_t end) {
    std::vector<float> room(layout.is_narrow() ? panel_length : 0);
    std::vector<float> own_most(channels, 0);
    std::vector<float> own_least(channels, 1);
    for (int64_t panel = begin; panel < end; ++panel) {
      survey_panel({panels.panel(panel, room.data()), layout.taps, channels, width}, own_most,
                   own_least);
    }

    const std::scoped_lock lock(mutex);
    std::ranges::transform(most, own_most, most.begin(), std::ranges::max);
    std::ranges::transform(least, own_least, least.begin(), std::ranges::min);
  };
  threads.parallel_for(layout.panel_count(), grain_for(panel_length), survey_panels);
}

bool may_be_even(const ChannelWeights& weights) {
  return std::ranges::max(std::span(weights.least, weights.channels)) > 0;
}

void judge_tiles(const Tiling& tiling, TileRange range, const float* x,
                 const ChannelWeights& weights, bool* verdicts) {
  tiling.for_each_stretch(
      range, [&](TileRange stretch) { judge_stretch(tiling, stretch, x, weights, verdicts); });
}

}  // namespace tenon::nn::winograd
