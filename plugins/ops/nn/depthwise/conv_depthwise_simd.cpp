#include "conv_depthwise_simd.hpp"

#include <algorithm>
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "depthwise/conv_depthwise_simd.cpp"
#include <hwy/foreach_target.h>  // IWYU pragma: keep
#include <hwy/highway.h>

#include "conv/conv_epilogue-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::nn::HWY_NAMESPACE {
namespace {

constexpr int kPixels = kDepthwiseTilePixels;

HWY_INLINE bool is_in_line(const DepthwiseRun& run, int64_t offset) {
  return static_cast<uint64_t>(offset) < static_cast<uint64_t>(run.line_length);
}

/// Hides how a place came about. Else the compiler works out all of them beforehand, and spills
/// them.
template <typename Place>
HWY_INLINE Place opaque(Place place) {
  asm volatile("" : "+r"(place));
  return place;
}

/// Reads for a vector of filters that each take the channel at their own place.
struct OwnChannels {
  /// The last vector overlaps the one before.
  HWY_INLINE OwnChannels(const DepthwiseRun& run, int64_t start)
      : part{std::min(start, run.filters - kLanes), kLanes} {}

  static constexpr int64_t count() { return 1; }
  HWY_INLINE Vector load(const float* pixel, int64_t /*channel*/) const { return part.load(pixel); }

  RowPart<true> part;
};

/// Reads for a vector of filters whose groups' channels lie within one vector.
struct GroupChannels {
  HWY_INLINE GroupChannels(const DepthwiseRun& run, int64_t start)
      : part{start, static_cast<size_t>(std::min(run.filters - start, kLanes))},
        first(run.first_channels[start]),
        length(std::min(run.channels - first, kLanes)),
        group_channels(run.group_channels),
        lanes(
            hn::Sub(hn::LoadU(kIntegers, run.first_channels + start), hn::Set(kIntegers, first))) {}

  [[nodiscard]] int64_t count() const { return group_channels; }

  HWY_INLINE Vector load(const float* pixel, int64_t channel) const {
    const auto own = hn::Add(lanes, hn::Set(kIntegers, static_cast<int32_t>(channel)));
    const Vector all = hn::LoadN(kTag, pixel + first, length);
    return hn::TableLookupLanes(all, hn::IndicesFromVec(kTag, own));
  }

  static constexpr hn::RebindToSigned<Tag> kIntegers{};

  RowPart<false> part;
  int32_t first;
  size_t length;
  int64_t group_channels;
  hn::Vec<hn::RebindToSigned<Tag>> lanes;
};

/// Adds one tap of a line to a tile.
template <typename Channels>
HWY_INLINE void add_tap(const DepthwiseRun& run, const float* x, const float* weights,
                        int64_t offset, const Channels& channels, int64_t channel,
                        Vector (&sums)[kPixels]) {
  const Vector weight = channels.part.load(weights);
  unrolled<kPixels>([&](int pixel) HWY_ATTR {
    if (HWY_LIKELY(is_in_line(run, offset))) {
      sums[pixel] = hn::MulAdd(weight, channels.load(x + offset, channel), sums[pixel]);
    }
    offset = opaque(offset + run.origin_step);
  });
}

/// Adds kTaps taps of a line to a tile, each as far from the last as a pixel is. The windows then
/// share their inputs, which slide through the registers.
template <int kTaps, typename Channels>
HWY_INLINE void add_sliding_taps(const DepthwiseRun& run, const float* x, const float* weights,
                                 int64_t weight_step, int64_t offset, const Channels& channels,
                                 int64_t channel, Vector (&sums)[kPixels]) {
  Vector columns[kPixels + kTaps - 1];
  const auto load_column = [&](int column) HWY_ATTR {
    columns[column] =
        HWY_LIKELY(is_in_line(run, offset)) ? channels.load(x + offset, channel) : hn::Zero(kTag);
    offset = opaque(offset + run.origin_step);
  };

  unrolled<kPixels - 1>(load_column);
  unrolled<kTaps>([&](int tap) HWY_ATTR {
    load_column(kPixels - 1 + tap);
    const Vector weight = channels.part.load(weights);
    weights = opaque(weights + weight_step);
    unrolled<kPixels>([&](int pixel) HWY_ATTR {
      sums[pixel] = hn::MulAdd(weight, columns[pixel + tap], sums[pixel]);
    });
  });
}

/// Adds kTaps taps of a line to a tile whose pixels lie kStride taps apart.
template <int kTaps, int kStride, typename Channels>
HWY_INLINE void add_taps(const DepthwiseRun& run, DepthwiseLine line, int64_t offset,
                         const Channels& channels, Vector (&sums)[kPixels]) {
  for (int64_t channel = 0; channel < channels.count(); ++channel) {
    const float* weights = line.weights + (channel * run.filters);
    if constexpr (kTaps == 1) {
      add_tap(run, line.x, weights, offset, channels, channel, sums);
    } else {
      add_sliding_taps<(kTaps + kStride - 1) / kStride>(
          run, line.x, weights, kStride * run.weight_step, offset, channels, channel, sums);
    }
    if constexpr (kStride == 2) {
      add_sliding_taps<kTaps / 2>(run, line.x, weights + run.weight_step, 2 * run.weight_step,
                                  offset + run.tap_step, channels, channel, sums);
    }
  }
}

/// Computes the tile that starts at a pixel, in each row. Returns false if a sum may not be finite.
template <int kTaps, int kStride, typename Channels>
HWY_NOINLINE HWY_FLATTEN bool convolve_tile(const ConvOperands& shared_operands,
                                            const DepthwiseRun& shared_run, int64_t first) {
  const ConvOperands operands = shared_operands;
  const DepthwiseRun run = shared_run;
  const int64_t origin = run.origin + (first * run.origin_step);
  const int64_t pixels = run.pixels - first;

  Vector witness = hn::Zero(kTag);
  for (int64_t start = 0; start < run.filters; start += kLanes) {
    const Channels channels(run, start);
    const Vector bias = load_bias(operands, channels.part, 0);
    int64_t row_place = run.place + (first * run.place_step);
    for (const std::span<const DepthwiseLine> lines : run.rows) {
      Vector sums[kPixels];
      unrolled<kPixels>([&](int pixel) HWY_ATTR { sums[pixel] = bias; });
      for (int64_t tap = 0; tap < run.taps; tap += kTaps) {
        const int64_t weight = run.first_weight + (tap * run.weight_step);
        for (const DepthwiseLine& line : lines) {
          add_taps<kTaps, kStride>(run, {line.x, line.weights + weight},
                                   opaque(origin + (tap * run.tap_step)), channels, sums);
        }
      }

      Vector total = sums[0];
      int64_t place = row_place;
      unrolled<kPixels>([&](int pixel) HWY_ATTR {
        if (HWY_LIKELY(pixel < pixels)) {
          total = pixel == 0 ? total : hn::Add(total, sums[pixel]);
          store_sums(operands, channels.part, place, sums[pixel]);
          place = opaque(place + run.place_step);
        }
      });
      witness = hn::Add(witness, total);
      row_place += run.row_length;
    }
  }
  return hn::AllTrue(kTag, hn::IsFinite(witness));
}

/// Adds up a pixel's sums again in float64, where none overflows on the way.
HWY_NOINLINE void mend_pixel(const ConvOperands& operands, const DepthwiseRun& run, int64_t row,
                             int64_t pixel) {
  for (int64_t filter = 0; filter < run.filters; ++filter) {
    const int64_t first = run.first_channels == nullptr ? filter : run.first_channels[filter];
    double sum = 0;
    for (int64_t tap = 0; tap < run.taps; ++tap) {
      const int64_t offset = run.origin + (pixel * run.origin_step) + (tap * run.tap_step);
      const int64_t channels = is_in_line(run, offset) ? run.group_channels : 0;
      const int64_t weight = run.first_weight + (tap * run.weight_step) + filter;
      for (const DepthwiseLine& line : run.rows[row]) {
        for (int64_t channel = 0; channel < channels; ++channel) {
          sum += double{line.x[offset + first + channel]} *
                 line.weights[weight + (channel * run.filters)];
        }
      }
    }
    sum += operands.bias == nullptr ? 0 : operands.bias[filter];
    store_sums(operands, RowPart<false>{filter, 1},
               run.place + (row * run.row_length) + (pixel * run.place_step),
               hn::Set(kTag, static_cast<float>(sum)));
  }
}

using TileFunction = bool (*)(const ConvOperands&, const DepthwiseRun&, int64_t first);

TileFunction tile_function(const DepthwiseRun& run) {
  const auto slides = [&](int64_t taps, int64_t stride) {
    return run.origin_step == stride * run.tap_step && run.taps % taps == 0;
  };
  if (run.first_channels != nullptr) {
    return slides(3, 1)   ? convolve_tile<3, 1, GroupChannels>
           : slides(3, 2) ? convolve_tile<3, 2, GroupChannels>
                          : convolve_tile<1, 1, GroupChannels>;
  }
  return slides(3, 1)   ? convolve_tile<3, 1, OwnChannels>
         : slides(3, 2) ? convolve_tile<3, 2, OwnChannels>
         : slides(5, 1) ? convolve_tile<5, 1, OwnChannels>
         : slides(5, 2) ? convolve_tile<5, 2, OwnChannels>
         : slides(7, 1) ? convolve_tile<7, 1, OwnChannels>
                        : convolve_tile<1, 1, OwnChannels>;
}

void convolve_depthwise(const ConvOperands& operands, const DepthwiseRun& run) {
  const TileFunction convolve = tile_function(run);
  for (int64_t first = 0; first < run.pixels; first += kPixels) {
    const int64_t doubtful_rows = convolve(operands, run, first) ? 0 : std::ssize(run.rows);
    for (int64_t row = 0; row < doubtful_rows; ++row) {
      for (int64_t pixel = first; pixel < std::min(first + kPixels, run.pixels); ++pixel) {
        mend_pixel(operands, run, row, pixel);
      }
    }
  }
}

}  // namespace
}  // namespace tenon::nn::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::nn {

HWY_EXPORT(convolve_depthwise);

void convolve_depthwise(const ConvOperands& operands, const DepthwiseRun& run) {
  HWY_DYNAMIC_DISPATCH(convolve_depthwise)(operands, run);
}

}  // namespace tenon::nn
#endif
