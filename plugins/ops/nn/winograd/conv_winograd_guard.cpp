#include "conv_winograd_guard.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <mutex>
#include <ranges>
#include <span>

#include "conv/coarse_weights.hpp"

namespace tenon::nn::winograd {
namespace {

using namespace sdk;

// In trained ResNets on photographs, the next five ratios keep about a factor of 2 from their
// limits.

/// The most that a patch's heaviest pixel may outweigh a window, counted alike.
constexpr float kMostPixelToWindow = 1.5F;

/// The same, with the pixel at its most and the window at its least.
constexpr float kMostPixelToLeastWindow = 48;

/// A window must outweigh its heaviest element by more than one channel alone can.
constexpr float kLeastWindowToElement = kKernel + 1;

/// Each tap of a filter must have this much of an even share, and so many weights may be 0.
constexpr float kLeastTapShare = 0.1F;
constexpr float kMostZeroShare = 0.25F;

// Within these magnitudes no transform overflows, or loses digits to underflow.
constexpr float kLeastMagnitude = 0x1p-100F;
constexpr float kMostFilterMagnitude = 0x1p30F;
constexpr float kMostPatchMagnitude = 0x1p60F;

/// Even a channel that no filter heeds goes through the transforms.
constexpr float kLeastChannelWeight = 0x1p-20F;

/// Widens the bounds on each channel's weight to hold for one more panel. A filter that the
/// transforms would serve badly on any input makes the least weights 0, which no tile can pass.
void survey_panel(const Panel& panel, std::span<float> most, std::span<float> least) {
  const int64_t depth = kKernel * panel.channels;
  std::vector<float> totals((kKernel + 1) * panel.width);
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
    for (const float tap_total : column_of(totals.data(), kKernel)) {
      total += tap_total;
    }
    if (total == 0) {
      continue;
    }

    const float lightest_tap = std::ranges::min(column_of(totals.data(), kKernel));
    const float zero_share = totals[(kKernel * panel.width) + filter] / static_cast<float>(depth);
    const bool is_ordinary = total >= kLeastMagnitude && total <= kMostFilterMagnitude &&
                             lightest_tap >= kLeastTapShare * total / kKernel &&
                             zero_share <= kMostZeroShare &&
                             !is_coarse(column_of(panel.weights, depth));
    if (!is_ordinary) {
      std::ranges::fill(least, 0.0F);
      return;
    }
    scales[filter] = static_cast<float>(panel.channels) / total;
  }
  bound_channels(panel, scales.data(), most.data(), least.data());
}

Mass joined(const Mass& first, const Mass& second, const Mass& third) {
  return {.most = first.most + second.most + third.most,
          .least = first.least + second.least + third.least,
          .peak = std::max(std::max(first.peak, second.peak), third.peak)};
}

bool is_even(const Tiling& tiling, const Tile& tile, const Mass* masses) {
  std::array<std::array<Mass, kPatch>, kPatch> patch{};
  float heaviest = 0;
  float total = 0;
  tiling.for_each_patch_pixel(tile, [&](int64_t row, int64_t column, int64_t pixel) {
    patch[row][column] = masses[pixel];
    heaviest = std::max(heaviest, masses[pixel].most);
    total += masses[pixel].most;
  });

  // An infinity or NaN fails this first test.
  bool even = total <= kMostPatchMagnitude && heaviest >= kLeastMagnitude;
  for (int64_t row = 0; row < tile.rows; ++row) {
    std::array<Mass, kPatch> columns;
    for (int64_t column = 0; column < kPatch; ++column) {
      columns[column] = joined(patch[row][column], patch[row + 1][column], patch[row + 2][column]);
    }

    for (int64_t column = 0; column < tile.columns; ++column) {
      const Mass window = joined(columns[column], columns[column + 1], columns[column + 2]);
      even = even && heaviest <= kMostPixelToWindow * window.most &&
             heaviest <= kMostPixelToLeastWindow * window.least &&
             window.least >= kLeastWindowToElement * window.peak;
    }
  }
  return even;
}

/// Adds the pixels of some tiles that lie side by side, row by row, so that neighbours join.
void add_direct_runs(const Tiling& tiling, std::span<const Tile> tiles,
                     std::vector<PixelRun>& runs) {
  for (int64_t row = 0; !tiles.empty() && row < tiles.front().rows; ++row) {
    for (const Tile& tile : tiles) {
      const int64_t first = tiling.first_pixel(tile, row);
      if (runs.empty() || runs.back().end != first) {
        runs.push_back({.begin = first, .end = first});
      }
      runs.back().end += tile.columns;
    }
  }
}

}  // namespace

void survey_filters(const PanelLayout& layout, const float* panels, float* rows, Threads threads) {
  const int64_t channels = layout.channels;
  const int64_t width = layout.width;
  const int64_t panel_length = layout.panel_length();
  const std::span most(rows, channels);
  const std::span least(rows + channels, channels);
  std::ranges::fill(most, kLeastChannelWeight);
  std::ranges::fill(least, 1.0F);

  std::mutex mutex;
  const auto survey_panels = [&](int64_t begin, int64_t end) {
    std::vector<float> own_most(channels, 0);
    std::vector<float> own_least(channels, 1);
    for (int64_t panel = begin; panel < end; ++panel) {
      survey_panel({panels + (panel * panel_length), channels, width}, own_most, own_least);
    }

    const std::scoped_lock lock(mutex);
    std::ranges::transform(most, own_most, most.begin(), std::ranges::max);
    std::ranges::transform(least, own_least, least.begin(), std::ranges::min);
  };
  threads.parallel_for(layout.panel_count(), grain_for(panel_length), survey_panels);
}

Guard::Guard(PrepareContext& ctx, const Convolution& conv)
    : masses_(ctx, Dim(conv.batch) * conv.window.input_pixels),
      verdicts_(ctx, Tiling(conv).count) {}

Division Guard::divide(const KernelContext& ctx, const Convolution& conv, const float* x,
                       const float* survey) const {
  const int64_t channels = conv.channels;
  if (std::ranges::max(std::span(survey + channels, channels)) == 0) {
    return {.even_tiles = {}, .direct_runs = {{0, conv.batch * conv.window.output_pixels}}};
  }

  const ChannelWeights weights{.most = survey, .least = survey + channels, .channels = channels};
  Mass* masses = masses_.data(ctx);
  ctx.threads().parallel_for(
      conv.batch * conv.window.input_pixels, grain_for(channels), [&](int64_t begin, int64_t end) {
        weigh_pixels(x + (begin * channels), end - begin, weights, masses + begin);
      });

  const Tiling tiling(conv);
  bool* verdicts = verdicts_.data(ctx);
  ctx.threads().parallel_for(tiling.count, grain_for(kPoints * kPoints),
                             [&](int64_t begin, int64_t end) {
                               for (int64_t number = begin; number < end; ++number) {
                                 verdicts[number] = is_even(tiling, tiling.tile(number), masses);
                               }
                             });

  Division division;
  division.even_tiles.reserve(tiling.count);
  std::vector<Tile> uneven;
  for (int64_t row_start = 0; row_start < tiling.count; row_start += tiling.columns) {
    uneven.clear();
    for (int64_t number = row_start; number < row_start + tiling.columns; ++number) {
      if (verdicts[number]) {
        division.even_tiles.push_back(number);
      } else {
        uneven.push_back(tiling.tile(number));
      }
    }
    add_direct_runs(tiling, uneven, division.direct_runs);
  }
  return division;
}

}  // namespace tenon::nn::winograd
