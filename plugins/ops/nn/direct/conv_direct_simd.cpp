#include "conv_direct_simd.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "direct/conv_direct_simd.cpp"
#include <hwy/foreach_target.h>  // IWYU pragma: keep
#include <hwy/highway.h>

#include "activation/activation-inl.hpp"
#include "simd/math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::nn::HWY_NAMESPACE {
namespace {

constexpr int kMostVectors = HWY_REGISTERS >= 32 ? 4 : 2;
constexpr int64_t kLineFloats = 16;

int64_t most_tile_vectors() { return kMostVectors; }

/// Up to kTilePixels of a pass.
struct Tile {
  const PanelProduct& product;
  std::span<const Segment> segments;
  bool continues;
  bool finishes;

  const int64_t* origins = nullptr;
  const int64_t* places = nullptr;

  /// It fetches memory from here on, moving this many floats for each row of the panel.
  const float* upcoming = nullptr;
  int64_t upcoming_step = 0;

  /// Whole vectors for each pixel, end to end: the sums of the slices so far, and the results if
  /// those are not ready for the output.
  float* partial_sums = nullptr;
  float* staged = nullptr;
};

/// The output and the residual are first touched after the sums, by when they have arrived.
template <int kPixels, int kVectors>
HWY_INLINE void prefetch_results(const Tile& tile) {
  const auto prefetch = [&](const float* results) {
    unrolled<kPixels>([&](int pixel) {
      for (int64_t filter = 0; filter < kVectors * kLanes; filter += kLineFloats) {
        __builtin_prefetch(results + tile.places[pixel] + filter);
      }
    });
  };

  const ConvOperands& operands = tile.product.operands;
  if (tile.finishes) {
    prefetch(operands.output);
  }
  if (tile.finishes && operands.residual != nullptr) {
    prefetch(operands.residual);
  }
}

/// Stores a tile's sums, finished but for the activation if their slice is the last. Returns false
/// if they were not finite with the bias.
template <int kPixels, int kVectors>
HWY_INLINE bool store_tile(const Tile& tile, Vector (&sums)[kPixels * kVectors]) {
  namespace math = simd::HWY_NAMESPACE;
  const auto each = [&](const auto& visit) HWY_ATTR {
    unrolled<kPixels * kVectors>([&](int index) HWY_ATTR {
      visit(sums[index], index / kVectors, index % kVectors * kLanes, index * kLanes);
    });
  };
  const auto store_in = [&](float* rows) HWY_ATTR {
    each([=](Vector sum, int, int64_t, int64_t place)
             HWY_ATTR { hn::Store(sum, kTag, rows + place); });
  };

  if (tile.continues) {
    each([&](Vector& sum, int, int64_t, int64_t place)
             HWY_ATTR { sum = hn::Add(sum, hn::Load(kTag, tile.partial_sums + place)); });
  }
  if (!tile.finishes) {
    store_in(tile.partial_sums);
    return true;
  }

  const ConvOperands& operands = tile.product.operands;
  const auto add = [&](const auto& row_of) HWY_ATTR {
    constexpr int64_t kLast = (kVectors - 1) * kLanes;
    const RowPart<false> last{kLast, static_cast<size_t>(tile.product.filters - kLast)};
    each([&](Vector& sum, int pixel, int64_t filter, int64_t) HWY_ATTR {
      const float* row = row_of(pixel);
      sum = hn::Add(sum, filter == kLast ? last.load(row) : hn::LoadU(kTag, row + filter));
    });
  };
  if (operands.bias != nullptr) {
    add([&](int) { return operands.bias; });
  }

  // The lanes of the total are finite unless a sum is not, or all are huge.
  Vector totals[2] = {hn::Zero(kTag), hn::Zero(kTag)};
  each([&](Vector sum, int pixel, int64_t, int64_t)
           HWY_ATTR { totals[pixel % 2] = hn::Add(totals[pixel % 2], sum); });
  const bool is_finite = hn::AllTrue(kTag, hn::IsFinite(hn::Add(totals[0], totals[1])));

  if (operands.residual != nullptr) {
    add([&](int pixel) { return operands.residual + tile.places[pixel]; });
  }
  if (operands.low != -INFINITY || operands.high != INFINITY) {
    each([&](Vector& sum, int, int64_t, int64_t) HWY_ATTR {
      sum = math::at_most(kTag, math::at_least(kTag, sum, operands.low), operands.high);
    });
  }

  if (tile.staged != nullptr) {
    store_in(tile.staged);
  } else {
    each([output = operands.output, places = tile.places](Vector sum, int pixel, int64_t filter,
                                                          int64_t)
             HWY_ATTR { hn::StoreU(sum, kTag, output + places[pixel] + filter); });
  }
  return is_finite;
}

/// Each lane sums for one filter.
template <int kPixels, int kVectors>
HWY_NOINLINE HWY_FLATTEN bool sum_tile(const Tile& tile) {
  prefetch_results<kPixels, kVectors>(tile);
  Vector sums[kPixels * kVectors];
  unrolled<kPixels * kVectors>([&](int index) HWY_ATTR { sums[index] = hn::Zero(kTag); });

  const int64_t width = tile.product.width;
  const float* upcoming = tile.upcoming;
  const int64_t upcoming_step = tile.upcoming_step;
  for (const Segment& segment : tile.segments) {
    const float* x[kPixels];
    unrolled<kPixels>([&](int pixel) {
      x[pixel] = tile.product.operands.x + tile.origins[pixel] + segment.offset;
    });

    const float* row = tile.product.panel + (segment.row * width);
    HWY_UNROLL(4)
    for (int64_t step = 0; step < segment.rows; ++step, row += width) {
      __builtin_prefetch(upcoming, 0, 2);
      upcoming += upcoming_step;
      Vector weights[kVectors];
      unrolled<kVectors>(
          [&](int vector) HWY_ATTR { weights[vector] = hn::Load(kTag, row + (vector * kLanes)); });
      unrolled<kPixels>([&](int pixel) HWY_ATTR {
        const Vector factor = hn::Set(kTag, x[pixel][step]);
        unrolled<kVectors>([&](int vector) HWY_ATTR {
          Vector& sum = sums[(pixel * kVectors) + vector];
          sum = hn::MulAdd(factor, weights[vector], sum);
        });
      });
    }
  }
  return store_tile<kPixels, kVectors>(tile, sums);
}

/// The lanes share the terms of a panel's only filter.
template <int kPixels>
HWY_NOINLINE HWY_FLATTEN bool sum_narrow_tile(const Tile& tile) {
  Vector sums[kPixels];
  unrolled<kPixels>([&](int pixel) HWY_ATTR { sums[pixel] = hn::Zero(kTag); });

  for (const Segment& segment : tile.segments) {
    const float* x = tile.product.operands.x + segment.offset;
    for_each_vector(segment.rows, [&](auto part) HWY_ATTR {
      const Vector weights = part.load(tile.product.panel + segment.row);
      unrolled<kPixels>([&](int pixel) HWY_ATTR {
        sums[pixel] = hn::MulAdd(part.load(x + tile.origins[pixel]), weights, sums[pixel]);
      });
    });
  }

  unrolled<kPixels>([&](int pixel) HWY_ATTR { sums[pixel] = hn::SumOfLanes(kTag, sums[pixel]); });
  return store_tile<kPixels, 1>(tile, sums);
}

using TileFunctions = std::array<bool (*)(const Tile&), kTilePixels>;

template <int kVectors>
constexpr TileFunctions kTileFunctions = {sum_tile<1, kVectors>, sum_tile<2, kVectors>,
                                          sum_tile<3, kVectors>, sum_tile<4, kVectors>,
                                          sum_tile<5, kVectors>, sum_tile<6, kVectors>};

/// By the number of pixels, less 1.
const TileFunctions& tile_functions(const PanelProduct& product) {
  static constexpr TileFunctions kNarrow = {sum_narrow_tile<1>, sum_narrow_tile<2>,
                                            sum_narrow_tile<3>, sum_narrow_tile<4>,
                                            sum_narrow_tile<5>, sum_narrow_tile<6>};
  static constexpr std::array kWide = {kTileFunctions<1>, kTileFunctions<2>,
                                       kTileFunctions<std::min(3, kMostVectors)>,
                                       kTileFunctions<kMostVectors>};
  return product.width == 1 ? kNarrow : kWide[(product.filters - 1) / kLanes];
}

/// Adds up a tile's sums again in float64, where none overflows on the way. `segments` are those of
/// all slices. A window that is not finite itself is left as it is.
HWY_NOINLINE void mend_tile(const Tile& tile, int64_t pixels, int64_t row_length,
                            std::span<const Segment> segments) {
  const PanelProduct& product = tile.product;
  const ConvOperands& operands = product.operands;
  for (int64_t pixel = 0; pixel < pixels; ++pixel) {
    const float* x = operands.x + tile.origins[pixel];
    const bool is_finite = std::ranges::all_of(segments, [&](const Segment& segment) {
      return std::ranges::all_of(std::span(x + segment.offset, segment.rows),
                                 [](float item) { return std::isfinite(item); });
    });

    const int64_t place = tile.places[pixel];
    float* results =
        tile.staged == nullptr ? operands.output + place : tile.staged + (pixel * row_length);
    for (int64_t filter = 0; is_finite && filter < product.filters; ++filter) {
      double sum = 0;
      for (const Segment& segment : segments) {
        for (int64_t step = 0; step < segment.rows; ++step) {
          sum += double{x[segment.offset + step]} *
                 product.panel[((segment.row + step) * product.width) + filter];
        }
      }

      auto result =
          static_cast<float>(sum + (operands.bias == nullptr ? 0 : operands.bias[filter]));
      result += operands.residual == nullptr ? 0 : operands.residual[place + filter];
      results[filter] = std::min(std::max(result, operands.low), operands.high);
    }
  }
}

/// Activates the staged results of some pixels, and copies them to the output.
HWY_NOINLINE void deliver(float* staged, int64_t row_length, std::span<const int64_t> places,
                          const PanelProduct& product) {
  const int64_t count = row_length * std::ssize(places);
  if (!product.operands.activation.empty()) {
    for (int64_t spare = count; spare % kBatchLength != 0; spare += kLanes) {
      hn::Store(hn::Zero(kTag), kTag, staged + spare);
    }
    activate_batches(product.operands.activation, staged, count);
  }

  for_each_vector(product.filters, [=, output = product.operands.output](auto part) HWY_ATTR {
    const float* next = staged + part.start;
    HWY_UNROLL(4)
    for (const int64_t place : places) {
      part.store(hn::Load(kTag, next), output + place);
      next += row_length;
    }
  });
}

/// Has a pass's tiles together fetch the same rows of the next slice, or of the next panel if that
/// is widened whole. Returns how many rows a tile takes.
int64_t aim_prefetches(Tile& tile, int64_t slice_rows, int32_t tiles) {
  int64_t rows = 0;
  for (const Segment& segment : tile.segments) {
    rows += segment.rows;
  }

  const PanelProduct& product = tile.product;
  const bool is_narrow = product.narrow_successor != nullptr;
  const auto pitch = static_cast<int32_t>(is_narrow ? product.width / 2 : product.width);
  const float* first = is_narrow ? reinterpret_cast<const float*>(product.narrow_successor)
                                 : product.panel + (slice_rows * pitch);
  tile.upcoming = first + (rows > 0 ? tile.segments.front().row * pitch : 0);
  tile.upcoming_step = std::min<int64_t>(kLineFloats, (pitch + tiles - 1) / tiles);
  return rows;
}

void run_pass(const PixelBlock& block, const Pass& pass, const PanelProduct& product) {
  const TileFunctions& functions = tile_functions(product);
  const Segment* segments = block.segments.data();
  Tile tile{.product = product,
            .segments = {segments + pass.first_segment, segments + pass.end_segment},
            .continues = !pass.is_first(),
            .finishes = pass.is_last};

  // A few tiles' results are staged together, and stay in the cache.
  constexpr int32_t kStagedTiles = 4;
  constexpr int64_t kStagedFloats = kStagedTiles * kTilePixels * kMostVectors * kLanes;
  static_assert(kStagedFloats % kBatchLength == 0);
  HWY_ALIGN float staged[kStagedFloats];
  const int64_t row_length = (product.filters + kLanes - 1) / kLanes * kLanes;
  const bool stages =
      pass.is_last && (row_length > product.filters || !product.operands.activation.empty());
  const bool is_partial = tile.continues || !tile.finishes;

  // The tiles are nearly equal, as one of few pixels cannot keep the processor busy.
  const auto pixels = static_cast<int32_t>(pass.end_pixel - pass.first_pixel);
  const int32_t tiles = (pixels + int32_t{kTilePixels} - 1) / int32_t{kTilePixels};
  const int32_t least_pixels = pixels / tiles;
  const int32_t larger_tiles = pixels % tiles;

  const int64_t rows = aim_prefetches(tile, block.slice_rows, tiles);

  int64_t pixel = pass.first_pixel;
  for (int32_t index = 0; index < tiles;) {
    const int64_t first = pixel;
    for (const int32_t end = std::min(index + kStagedTiles, tiles); index < end; ++index) {
      tile.origins = &block.origins[pixel];
      tile.places = &block.places[pixel];
      tile.partial_sums = is_partial ? product.partial_sums + (pixel * row_length) : nullptr;
      tile.staged = stages ? staged + ((pixel - first) * row_length) : nullptr;

      const int64_t count = least_pixels + (index < larger_tiles ? 1 : 0);
      if (HWY_UNLIKELY(!functions[count - 1](tile))) {
        mend_tile(tile, count, row_length,
                  {segments + pass.earliest_segment, segments + pass.end_segment});
      }
      pixel += count;
      tile.upcoming += tile.upcoming_step * rows;
    }

    if (stages) {
      deliver(staged, row_length, std::span(block.places).subspan(first, pixel - first), product);
    }
  }
}

void multiply_block(const PixelBlock& block, const PanelProduct& product) {
  for (const Pass& pass : block.passes) {
    run_pass(block, pass, product);
  }
}

}  // namespace
}  // namespace tenon::nn::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::nn {

HWY_EXPORT(most_tile_vectors);
HWY_EXPORT(multiply_block);

int64_t most_tile_vectors() { return HWY_DYNAMIC_DISPATCH(most_tile_vectors)(); }

void multiply_block(const PixelBlock& block, const PanelProduct& product) {
  HWY_DYNAMIC_DISPATCH(multiply_block)(block, product);
}

}  // namespace tenon::nn
#endif
