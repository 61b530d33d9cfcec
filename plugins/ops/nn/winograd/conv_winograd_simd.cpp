#include "conv_winograd_simd.hpp"

#include <algorithm>
#include <array>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "winograd/conv_winograd_simd.cpp"
#include <hwy/foreach_target.h>  // IWYU pragma: keep
#include <hwy/highway.h>

#include "conv/conv_epilogue-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::nn::winograd::HWY_NAMESPACE {
namespace {

using namespace nn::HWY_NAMESPACE;

// The polynomials are evaluated at 0, ±kNear, ±kFar and infinity. A reciprocal pair near 1 loses
// fewer digits than the textbook's 1 and 2, and saves a factor of kNear * kFar.
constexpr double kFar = 1.5;
constexpr double kNear = 1 / kFar;
constexpr double kFar2 = kFar * kFar;
constexpr double kNear2 = kNear * kNear;

// Lagrange's denominators. The output takes them, as filters are transformed more often.
constexpr double kNearScale = 1 / (2 * kNear2 * (kNear2 - kFar2));
constexpr double kFarScale = 1 / (2 * kFar2 * (kFar2 - kNear2));

template <size_t kCount>
using Line = std::array<Vector, kCount>;

HWY_INLINE Vector times(double factor, Vector x) {
  return hn::Mul(hn::Set(kTag, static_cast<float>(factor)), x);
}

/// base + factor * x, and base - factor * x.
HWY_INLINE Vector plus(Vector base, double factor, Vector x) {
  return hn::MulAdd(hn::Set(kTag, static_cast<float>(factor)), x, base);
}

HWY_INLINE Vector minus(Vector base, double factor, Vector x) {
  return hn::NegMulAdd(hn::Set(kTag, static_cast<float>(factor)), x, base);
}

HWY_INLINE Line<kPatch> patch_line(const Line<kPatch>& x) {
  const Vector near_even = minus(x[4], kFar2, x[2]);
  const Vector near_odd = minus(x[3], kFar2, x[1]);
  const Vector far_even = minus(x[4], kNear2, x[2]);
  const Vector far_odd = minus(x[3], kNear2, x[1]);
  return {minus(hn::Add(x[0], x[4]), kNear2 + kFar2, x[2]),
          plus(near_even, kNear, near_odd),
          minus(near_even, kNear, near_odd),
          plus(far_even, kFar, far_odd),
          minus(far_even, kFar, far_odd),
          minus(hn::Add(x[1], x[5]), kNear2 + kFar2, x[3])};
}

HWY_INLINE Line<kPatch> filter_line(const Line<kTaps>& taps) {
  const Vector near_even = plus(taps[0], kNear2, taps[2]);
  const Vector far_even = plus(taps[0], kFar2, taps[2]);
  return {taps[0],
          plus(near_even, kNear, taps[1]),
          minus(near_even, kNear, taps[1]),
          plus(far_even, kFar, taps[1]),
          minus(far_even, kFar, taps[1]),
          taps[2]};
}

HWY_INLINE Line<kTile> tile_line(const Line<kPatch>& points) {
  const Vector near_sum = times(kNearScale, hn::Add(points[1], points[2]));
  const Vector far_sum = times(kFarScale, hn::Add(points[3], points[4]));
  const Vector near_gap = times(kNearScale * kNear, hn::Sub(points[1], points[2]));
  const Vector far_gap = times(kFarScale * kFar, hn::Sub(points[3], points[4]));
  return {hn::Add(points[0], hn::Add(near_sum, far_sum)), hn::Add(near_gap, far_gap),
          plus(times(kNear2, near_sum), kFar2, far_sum),
          plus(plus(points[5], kNear2, near_gap), kFar2, far_gap)};
}

/// Applies a transform to the columns of the square that `load(index)` reads, and then to the rows.
/// `store(row, column, value)` gets the results.
template <size_t kFrom, size_t kTo, Line<kTo> (&kTransform)(const Line<kFrom>&), typename Load,
          typename Store>
HWY_INLINE void transform_square(const Load& load, const Store& store) {
  std::array<Line<kTo>, kFrom> columns;
  Line<kFrom> line;
  HWY_UNROLL(6)
  for (size_t column = 0; column < kFrom; ++column) {
    HWY_UNROLL(6)
    for (size_t row = 0; row < kFrom; ++row) {
      line[row] = load(static_cast<int64_t>((row * kFrom) + column));
    }
    columns[column] = kTransform(line);
  }

  HWY_UNROLL(6)
  for (size_t row = 0; row < kTo; ++row) {
    HWY_UNROLL(6)
    for (size_t column = 0; column < kFrom; ++column) {
      line[column] = columns[column][row];
    }
    const Line<kTo> results = kTransform(line);
    HWY_UNROLL(6)
    for (size_t column = 0; column < kTo; ++column) {
      store(static_cast<int64_t>(row), static_cast<int64_t>(column), results[column]);
    }
  }
}

HWY_FLATTEN void transform_patch(const float* const* pixels, int64_t channels, Points points) {
  for_each_vector(channels, [&](auto part) HWY_ATTR {
    const int64_t block = part.start / kChannelBlock;
    float* target = points.row(block * kPoints) + (part.start % kChannelBlock);
    transform_square<kPatch, kPatch, patch_line>([&](int64_t pixel)
                                                     HWY_ATTR { return part.load(pixels[pixel]); },
                                                 [&](int64_t, int64_t, Vector value) HWY_ATTR {
                                                   hn::Store(value, kTag, target);
                                                   target += points.stride;
                                                 });
  });
}

/// Transforms `length` weights of each tap to one row of points, each `length` after the last.
HWY_NOINLINE HWY_FLATTEN void transform_filters(const float* taps, int64_t tap_stride,
                                                int64_t length, int64_t row, float* points) {
  const auto transform = [&](const auto& column_at) HWY_ATTR {
    for (int64_t start = 0; start < length; start += kLanes) {
      const float* first = taps + start;
      const Line<kPatch> line = filter_line(
          {column_at(first), column_at(first + tap_stride), column_at(first + (2 * tap_stride))});
      unrolled<kPatch>([&](int point) HWY_ATTR {
        hn::Store(line[point], kTag, points + (point * length) + start);
      });
    }
  };

  const int64_t row_stride = kTaps * tap_stride;
  if (row == 0 || row == kPatch - 1) {
    const int64_t offset = row == 0 ? 0 : 2 * row_stride;
    transform([&](const float* top) HWY_ATTR { return hn::Load(kTag, top + offset); });
    return;
  }

  const double place = std::array{kNear, -kNear, kFar, -kFar}[row - 1];
  transform([&](const float* top) HWY_ATTR {
    const Vector even =
        plus(hn::Load(kTag, top), place * place, hn::Load(kTag, top + (2 * row_stride)));
    return plus(even, place, hn::Load(kTag, top + row_stride));
  });
}

/// At one point, a block of channels of some tiles times that of a panel's filters.
struct PointProduct {
  const float* patches;
  const float* filters;
  float* products;
  int64_t channels;
  int64_t width;
  bool continues;
};

template <int kTiles, int kVectors>
HWY_NOINLINE HWY_FLATTEN void multiply_tiles(const PointProduct& point, int64_t first_tile) {
  Vector sums[kTiles * kVectors];
  unrolled<kTiles * kVectors>([&](int index) HWY_ATTR { sums[index] = hn::Zero(kTag); });

  const int64_t width = point.width;
  const float* x = point.patches + (first_tile * kChannelBlock);
  const float* row = point.filters;
  for (const float* end = x + point.channels; x < end; ++x, row += width) {
    unrolled<kTiles * kVectors>([&](int index) HWY_ATTR {
      sums[index] = hn::MulAdd(hn::Set(kTag, x[index / kVectors * kChannelBlock]),
                               hn::Load(kTag, row + (index % kVectors * kLanes)), sums[index]);
    });
  }

  float* const products = point.products + (first_tile * width);
  const bool continues = point.continues;
  unrolled<kTiles * kVectors>([&](int index) HWY_ATTR {
    float* place = products + (index / kVectors * width) + (index % kVectors * kLanes);
    hn::Store(continues ? hn::Add(sums[index], hn::Load(kTag, place)) : sums[index], kTag, place);
  });
}

constexpr int kMostTiles = HWY_REGISTERS >= 32 ? 9 : 6;

/// By the number of tiles, less 1.
template <int kVectors, int... kIndices>
constexpr auto tile_products(std::integer_sequence<int, kIndices...> /*indices*/) {
  return std::array{multiply_tiles<kIndices + 1, kVectors>...};
}

/// Fetches one point's share of the next block of channels.
HWY_INLINE void prefetch_filters(const Panel& panel, int64_t next_channel, int64_t point) {
  constexpr int64_t kLineFloats = 16;
  constexpr int64_t kPointsPerTap = kPoints / kKernel;
  const int64_t share = kChannelBlock * panel.width / kPointsPerTap;
  const int64_t first_row = next_channel < panel.channels ? next_channel : kKernel * panel.channels;
  const float* first = panel.weights +
                       ((first_row + (point / kPointsPerTap * panel.channels)) * panel.width) +
                       (point % kPointsPerTap * share);
  for (int64_t start = 0; start < share; start += kLineFloats) {
    __builtin_prefetch(first + start, 0, 2);
  }
}

void multiply_points(Points patches, int64_t tiles, const Panel& panel, int64_t filters,
                     Points products) {
  constexpr std::make_integer_sequence<int, kMostTiles> kCounts;
  static constexpr std::array kFunctions = {tile_products<1>(kCounts),
                                            tile_products<kPanelVectors>(kCounts)};
  const auto& functions = kFunctions[(filters - 1) / kLanes];
  const int64_t groups = (tiles + kMostTiles - 1) / kMostTiles;
  const int64_t least_tiles = tiles / groups;
  const int64_t larger_groups = tiles % groups;

  HWY_ALIGN float fresh[kPatch * kChannelBlock * kPanelVectors * kLanes];
  for (int64_t first = 0; first < panel.channels; first += kChannelBlock) {
    const int64_t channels = std::min(kChannelBlock, panel.channels - first);
    const int64_t length = channels * panel.width;
    for (int64_t point = 0; point < kPoints; ++point) {
      if (point % kPatch == 0) {
        transform_filters(panel.weights + (first * panel.width), panel.channels * panel.width,
                          length, point / kPatch, fresh);
      }
      prefetch_filters(panel, first + kChannelBlock, point);

      const PointProduct product{.patches = patches.row((first / kChannelBlock * kPoints) + point),
                                 .filters = fresh + (point % kPatch * length),
                                 .products = products.row(point),
                                 .channels = channels,
                                 .width = panel.width,
                                 .continues = first > 0};
      for (int64_t group = 0, tile = 0; group < groups; ++group) {
        const int64_t count = least_tiles + (group < larger_groups ? 1 : 0);
        functions[count - 1](product, tile);
        tile += count;
      }
    }
  }
}

HWY_INLINE Vector magnitudes_at(const Panel& panel, int64_t tap, int64_t channel, int64_t filter) {
  const int64_t row = (tap * panel.channels) + channel;
  return hn::Abs(hn::LoadU(kTag, panel.weights + (row * panel.width) + filter));
}

void total_taps(const Panel panel, float* totals) {
  for (int64_t filter = 0; filter < panel.width; filter += kLanes) {
    Vector zeros = hn::Zero(kTag);
    for (int64_t tap = 0; tap < kKernel; ++tap) {
      Vector total = hn::Zero(kTag);
      for (int64_t channel = 0; channel < panel.channels; ++channel) {
        const Vector magnitudes = magnitudes_at(panel, tap, channel, filter);
        const auto is_zero = hn::Eq(magnitudes, hn::Zero(kTag));
        total = hn::Add(total, magnitudes);
        zeros = hn::Add(zeros, hn::IfThenElseZero(is_zero, hn::Set(kTag, 1.0F)));
      }
      hn::StoreU(total, kTag, totals + (tap * panel.width) + filter);
    }
    hn::StoreU(zeros, kTag, totals + (kKernel * panel.width) + filter);
  }
}

void bound_channels(const Panel panel, const float* scales, float* most, float* least) {
  for (int64_t filter = 0; filter < panel.width; filter += kLanes) {
    const Vector scale = hn::LoadU(kTag, scales + filter);
    const auto is_absent = hn::Eq(scale, hn::Zero(kTag));
    for (int64_t channel = 0; channel < panel.channels; ++channel) {
      Vector sum = hn::Zero(kTag);
      Vector largest = sum;
      HWY_UNROLL(9)
      for (int64_t tap = 0; tap < kKernel; ++tap) {
        const Vector magnitudes = magnitudes_at(panel, tap, channel, filter);
        sum = hn::Add(sum, magnitudes);
        largest = hn::Max(largest, magnitudes);
      }

      // The largest tap may meet a zero, and so does not count towards the least.
      const Vector rest =
          hn::IfThenElse(is_absent, hn::Inf(kTag), hn::Mul(hn::Sub(sum, largest), scale));
      most[channel] = HWY_MAX(most[channel], hn::ReduceMax(kTag, hn::Mul(sum, scale)));
      least[channel] = HWY_MIN(least[channel], hn::ReduceMin(kTag, rest));
    }
  }
}

HWY_FLATTEN void weigh_pixels(const float* x, int64_t pixels, const ChannelWeights weights,
                              Mass* masses) {
  for (int64_t pixel = 0; pixel < pixels; ++pixel, x += weights.channels) {
    Vector most = hn::Zero(kTag);
    Vector least = most;
    Vector peak = most;
    for_each_vector(weights.channels, [&](auto part) HWY_ATTR {
      const Vector magnitude = hn::Abs(part.load(x));
      const Vector term = hn::Mul(magnitude, part.load(weights.least));
      most = hn::MulAdd(magnitude, part.load(weights.most), most);
      least = hn::Add(least, term);
      peak = hn::Max(peak, term);
    });
    masses[pixel] = {.most = hn::ReduceSum(kTag, most),
                     .least = hn::ReduceSum(kTag, least),
                     .peak = hn::ReduceMax(kTag, peak)};
  }
}

HWY_FLATTEN void finish_tile(Points products, const OutputTile tile, const ConvOperands operands) {
  for_each_vector(tile.filters, [&](auto part) HWY_ATTR {
    const Vector bias = load_bias(operands, part, tile.first_filter);
    const int64_t place = tile.place + tile.first_filter;
    transform_square<kPatch, kTile, tile_line>(
        [&](int64_t point)
            HWY_ATTR { return part.load(products.data + (point * products.stride)); },
        [&](int64_t row, int64_t column, Vector sums) HWY_ATTR {
          if (row < tile.rows && column < tile.columns) {
            store_sums(operands, part,
                       place + (row * tile.row_stride) + (column * tile.column_stride),
                       hn::Add(sums, bias));
          }
        });
  });
}

}  // namespace
}  // namespace tenon::nn::winograd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::nn::winograd {

HWY_EXPORT(transform_patch);
HWY_EXPORT(multiply_points);
HWY_EXPORT(total_taps);
HWY_EXPORT(bound_channels);
HWY_EXPORT(weigh_pixels);
HWY_EXPORT(finish_tile);

void transform_patch(const float* const* pixels, int64_t channels, Points points) {
  HWY_DYNAMIC_DISPATCH(transform_patch)(pixels, channels, points);
}

void multiply_points(Points patches, int64_t tiles, const Panel& panel, int64_t filters,
                     Points products) {
  HWY_DYNAMIC_DISPATCH(multiply_points)(patches, tiles, panel, filters, products);
}

void total_taps(const Panel& panel, float* totals) {
  HWY_DYNAMIC_DISPATCH(total_taps)(panel, totals);
}

void bound_channels(const Panel& panel, const float* scales, float* most, float* least) {
  HWY_DYNAMIC_DISPATCH(bound_channels)(panel, scales, most, least);
}

void weigh_pixels(const float* x, int64_t pixels, const ChannelWeights& weights, Mass* masses) {
  HWY_DYNAMIC_DISPATCH(weigh_pixels)(x, pixels, weights, masses);
}

void finish_tile(Points products, const OutputTile& tile, const ConvOperands& operands) {
  HWY_DYNAMIC_DISPATCH(finish_tile)(products, tile, operands);
}

}  // namespace tenon::nn::winograd
#endif
