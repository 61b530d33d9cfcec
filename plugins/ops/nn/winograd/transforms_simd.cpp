#include "transforms_simd.hpp"

#include <algorithm>
#include <array>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "winograd/transforms_simd.cpp"
#include <hwy/foreach_target.h>  // IWYU pragma: keep
#include <hwy/highway.h>

#include "conv/conv_epilogue-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::nn::winograd::HWY_NAMESPACE {
namespace {

using namespace nn::HWY_NAMESPACE;

constexpr int64_t kSquarePoints = kPatch * kPatch;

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

HWY_INLINE Line<kTile> tile_line(const Line<kPatch>& points) {
  const Vector near_sum = times(kNearScale, hn::Add(points[1], points[2]));
  const Vector far_sum = times(kFarScale, hn::Add(points[3], points[4]));
  const Vector near_gap = times(kNearScale * kNear, hn::Sub(points[1], points[2]));
  const Vector far_gap = times(kFarScale * kFar, hn::Sub(points[3], points[4]));
  return {hn::Add(points[0], hn::Add(near_sum, far_sum)), hn::Add(near_gap, far_gap),
          plus(times(kNear2, near_sum), kFar2, far_sum),
          plus(plus(points[5], kNear2, near_gap), kFar2, far_gap)};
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
  HWY_UNROLL(2)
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

/// Multiplies a block of channels at one point, whose patches have the row `patch_row`.
HWY_INLINE void multiply_point(const TileProducts& job, int64_t patch_row, int64_t point,
                               const float* filters, int64_t channels, bool continues) {
  constexpr std::make_integer_sequence<int, kMostTiles> kCounts;
  static constexpr std::array kFunctions = {tile_products<1>(kCounts),
                                            tile_products<kPanelVectors>(kCounts)};
  const auto& functions = kFunctions[job.filters > kLanes ? 1 : 0];
  const PointProduct product{.patches = job.patches.row(patch_row),
                             .filters = filters,
                             .products = job.products.row(point),
                             .channels = channels,
                             .width = job.panel.width,
                             .continues = continues};

  // The groups are nearly equal, as one of few tiles cannot keep the processor busy.
  const auto tiles = static_cast<int32_t>(job.tiles);
  const int32_t groups = (tiles + kMostTiles - 1) / kMostTiles;
  for (int32_t group = 0, tile = 0; group < groups; ++group) {
    const int32_t count = (tiles / groups) + (group < tiles % groups ? 1 : 0);
    functions[count - 1](product, tile);
    tile += count;
  }
}

/// The weights that a block of channels has at one tap, or at one point.
struct FilterBlock {
  HWY_ALIGN float weights[kChannelBlock * kPanelVectors * kLanes];
};

using TapBlocks = std::array<const float*, kTaps>;

/// Gives `length` filters at one point: in `room`, unless they are just those of the first or last
/// tap.
HWY_INLINE const float* filters_at(int64_t point, const TapBlocks taps, int64_t length,
                                   FilterBlock& room) {
  if (point == 0 || point == kPatch - 1) {
    return point == 0 ? taps.front() : taps.back();
  }

  const double place = std::array{kNear, -kNear, kFar, -kFar}[point - 1];
  HWY_UNROLL(4)
  for (int64_t start = 0; start < length; start += kLanes) {
    const Vector even =
        plus(hn::Load(kTag, taps[0] + start), place * place, hn::Load(kTag, taps[2] + start));
    hn::Store(plus(even, place, hn::Load(kTag, taps[1] + start)), kTag, room.weights + start);
  }
  return room.weights;
}

/// Fetches a share of a tap's weights for the block of channels that starts at `first`.
HWY_INLINE void prefetch_filters(const float* first, int64_t width, int64_t share, int64_t shares) {
  const int64_t length = kChannelBlock * width / shares;
  for (int64_t start = 0; start < length; start += kCacheLine) {
    __builtin_prefetch(first + (share * length) + start, 0, 2);
  }
}

HWY_FLATTEN void transform_line_patch(const float* const* pixels, int64_t channels, Points points) {
  for_each_vector(channels, [&](auto part) HWY_ATTR {
    Line<kPatch> line;
    unrolled<kPatch>([&](int pixel) HWY_ATTR { line[pixel] = part.load(pixels[pixel]); });
    line = patch_line(line);

    float* target = points.row(part.start / kChannelBlock * kPatch) + (part.start % kChannelBlock);
    unrolled<kPatch>([&](int point) HWY_ATTR {
      hn::Store(line[point], kTag, target + (point * points.stride));
    });
  });
}

HWY_FLATTEN void multiply_lines(const TileProducts& job) {
  constexpr int64_t kPointsPerTap = kPatch / kTaps;
  const Panel panel = job.panel;
  static constexpr FilterBlock kZeros = {};
  FilterBlock room;
  int64_t patch_row = 0;
  for (int64_t first_tap = 0; first_tap < panel.taps; first_tap += kTaps) {
    const int64_t taps = std::min(kTaps, panel.taps - first_tap);
    for (int64_t first = 0; first < panel.channels; first += kChannelBlock, patch_row += kPatch) {
      const int64_t channels = std::min(kChannelBlock, panel.channels - first);
      const auto tap_block = [&](int64_t tap) {
        return tap < taps ? panel.row(first_tap + tap, first) : kZeros.weights;
      };
      const TapBlocks blocks = {tap_block(0), tap_block(1), tap_block(2)};

      // The last point is the third tap's alone.
      const float* next = first + channels < panel.channels ? panel.row(first_tap, first + channels)
                                                            : panel.row(first_tap + taps, 0);
      for (int64_t point = 0; point < (taps == kTaps ? kPatch : kPatch - 1); ++point) {
        prefetch_filters(next + (point / kPointsPerTap * panel.channels * panel.width), panel.width,
                         point % kPointsPerTap, kPointsPerTap);
        multiply_point(job, patch_row + point, point,
                       filters_at(point, blocks, channels * panel.width, room), channels,
                       patch_row > 0);
      }
    }
  }
}

HWY_FLATTEN void finish_line(Points products, const OutputTile tile, const ConvOperands operands) {
  for_each_vector(tile.filters, [&](auto part) HWY_ATTR {
    Line<kPatch> points;
    unrolled<kPatch>([&](int point) HWY_ATTR { points[point] = part.load(products.row(point)); });

    const Line<kTile> sums = tile_line(points);
    const Vector bias = load_bias(operands, part, tile.first_filter);
    unrolled<kTile>([&](int column) HWY_ATTR {
      if (column < tile.columns) {
        store_sums(operands, part, tile.place + tile.first_filter + (column * tile.column_stride),
                   hn::Add(sums[column], bias));
      }
    });
  });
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

HWY_FLATTEN void transform_square_patch(const float* const* pixels, int64_t channels,
                                        Points points) {
  for_each_vector(channels, [&](auto part) HWY_ATTR {
    const int64_t block = part.start / kChannelBlock;
    float* target = points.row(block * kSquarePoints) + (part.start % kChannelBlock);
    transform_square<kPatch, kPatch, patch_line>([&](int64_t pixel)
                                                     HWY_ATTR { return part.load(pixels[pixel]); },
                                                 [&](int64_t, int64_t, Vector value) HWY_ATTR {
                                                   hn::Store(value, kTag, target);
                                                   target += points.stride;
                                                 });
  });
}

HWY_FLATTEN void multiply_squares(const TileProducts& job) {
  constexpr int64_t kPointsPerTap = kSquarePoints / (kTaps * kTaps);
  const Panel panel = job.panel;
  std::array<FilterBlock, kTaps> column_rooms;
  FilterBlock room;
  for (int64_t first = 0; first < panel.channels; first += kChannelBlock) {
    const int64_t channels = std::min(kChannelBlock, panel.channels - first);
    const float* next = first + channels < panel.channels ? panel.row(0, first + channels)
                                                          : panel.row(panel.taps, 0);
    const int64_t length = channels * panel.width;

    // The columns of taps are transformed first, for one row of points at a time.
    TapBlocks columns{};
    for (int64_t point = 0; point < kSquarePoints; ++point) {
      for (int64_t column = 0; point % kPatch == 0 && column < kTaps; ++column) {
        const auto tap = [&](int64_t row) { return panel.row((row * kTaps) + column, first); };
        columns[column] =
            filters_at(point / kPatch, {tap(0), tap(1), tap(2)}, length, column_rooms[column]);
      }
      prefetch_filters(next + (point / kPointsPerTap * panel.channels * panel.width), panel.width,
                       point % kPointsPerTap, kPointsPerTap);
      multiply_point(job, (first / kChannelBlock * kSquarePoints) + point, point,
                     filters_at(point % kPatch, columns, length, room), channels, first > 0);
    }
  }
}

HWY_FLATTEN void finish_square(Points products, const OutputTile tile,
                               const ConvOperands operands) {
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

Transforms line_transforms() { return {transform_line_patch, multiply_lines, finish_line}; }

Transforms square_transforms() { return {transform_square_patch, multiply_squares, finish_square}; }

}  // namespace
}  // namespace tenon::nn::winograd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::nn::winograd {

HWY_EXPORT(line_transforms);
HWY_EXPORT(square_transforms);

Transforms line_transforms() { return HWY_DYNAMIC_DISPATCH(line_transforms)(); }
Transforms square_transforms() { return HWY_DYNAMIC_DISPATCH(square_transforms)(); }

}  // namespace tenon::nn::winograd
#endif
