#include "filter_panels.hpp"

#include <algorithm>
#include <vector>

#include "gemm/gemm.hpp"

namespace tenon::nn {

using namespace sdk;

namespace {

int64_t place_in_panels(Filters filters, int64_t filter, int64_t channel, int64_t tap) {
  static const int64_t width = gemm::panel_width();
  const int64_t column = filter % width;
  const int64_t row = (tap * filters.channels) + channel;
  return ((filter - column) * filters.taps * filters.channels) + (row * width) + column;
}

}  // namespace

void pack_filter_panels(Filters filters, const float* weight, float* packed, Threads threads) {
  const int64_t width = gemm::panel_width();
  const int64_t taps = filters.taps;
  const int64_t depth = taps * filters.channels;

  // A band of channels is transposed as it lies in memory, and its rows then go to their taps.
  constexpr int64_t kBandChannels = 16;
  const auto pack_panels = [&](int64_t begin, int64_t end) {
    std::vector<float> band(std::min(kBandChannels, filters.channels) * taps * width);
    for (int64_t filter = begin * width; filter < end * width; filter += width) {
      for (int64_t first = 0; first < filters.channels; first += kBandChannels) {
        const int64_t rows = std::min(kBandChannels, filters.channels - first) * taps;
        gemm::pack({.data = weight + (filter * depth) + (first * taps),
                    .rows = rows,
                    .columns = std::min(width, filters.count - filter),
                    .row_stride = 1,
                    .column_stride = depth},
                   band.data());
        for (int64_t row = 0; row < rows; ++row) {
          const int64_t place = (row % taps * filters.channels) + first + (row / taps);
          std::copy_n(&band[row * width], width, packed + (filter * depth) + (place * width));
        }
      }
    }
  };
  threads.parallel_for(ceil_divide(filters.count, width).value(), grain_for(depth * width),
                       pack_panels);
}

PackedWeight filter_panels(PrepareContext& ctx, int input) {
  const Filters filters(ctx.input(input));
  const int64_t count = gemm::packed_count(filters.taps * filters.channels, filters.count);
  return PackedWeight::rearranged<place_in_panels>(ctx, input, "conv gemm", count,
                                                   pack_filter_panels);
}

}  // namespace tenon::nn
