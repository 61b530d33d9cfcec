#include "conv_winograd_simd.hpp"

#include <array>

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
    float* target = points.data;
    transform_square<kPatch, kPatch, patch_line>([&](int64_t pixel)
                                                     HWY_ATTR { return part.load(pixels[pixel]); },
                                                 [&](int64_t, int64_t, Vector value) HWY_ATTR {
                                                   part.store(value, target);
                                                   target += points.stride;
                                                 });
  });
}

HWY_FLATTEN void transform_filters(const float* taps, int64_t tap_stride, int64_t count,
                                   Points points) {
  for (int64_t start = 0; start < count; start += kLanes) {
    float* target = points.data + start;
    transform_square<kTaps, kPatch, filter_line>(
        [&](int64_t tap) HWY_ATTR { return hn::LoadU(kTag, taps + (tap * tap_stride) + start); },
        [&](int64_t, int64_t, Vector value) HWY_ATTR {
          hn::StoreU(value, kTag, target);
          target += points.stride;
        });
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
HWY_EXPORT(transform_filters);
HWY_EXPORT(total_taps);
HWY_EXPORT(bound_channels);
HWY_EXPORT(weigh_pixels);
HWY_EXPORT(finish_tile);

void transform_patch(const float* const* pixels, int64_t channels, Points points) {
  HWY_DYNAMIC_DISPATCH(transform_patch)(pixels, channels, points);
}

void transform_filters(const float* taps, int64_t tap_stride, int64_t count, Points points) {
  HWY_DYNAMIC_DISPATCH(transform_filters)(taps, tap_stride, count, points);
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
