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
  const float* x;
  const int64_t* origins;
  std::span<const Segment> segments;
  const float* panel;
  int64_t width;

  /// With each row of the panel, it fetches the memory that lies so many floats further on.
  int64_t ahead;

  /// A row for each pixel. If the tile continues, they hold the sums of earlier slices.
  float* sums;
  int64_t sums_stride;
  bool continues;
};

template <int kPixels, int kVectors>
HWY_INLINE void store_tile(const Tile& tile, Vector (&sums)[kPixels * kVectors]) {
  float* const first = tile.sums;
  const int64_t stride = tile.sums_stride;
  const auto place = [&](int index) {
    return first + (index / kVectors * stride) + (index % kVectors * kLanes);
  };
  if (tile.continues) {
    unrolled<kPixels * kVectors>([&](int index) HWY_ATTR {
      sums[index] = hn::Add(sums[index], hn::Load(kTag, place(index)));
    });
  }
  unrolled<kPixels * kVectors>([&](int index)
                                   HWY_ATTR { hn::Store(sums[index], kTag, place(index)); });
}

/// Each lane sums for one filter.
template <int kPixels, int kVectors>
HWY_NOINLINE HWY_FLATTEN void sum_tile(const Tile& tile) {
  Vector sums[kPixels * kVectors];
  unrolled<kPixels * kVectors>([&](int index) HWY_ATTR { sums[index] = hn::Zero(kTag); });

  const int64_t width = tile.width;
  const int64_t ahead = tile.ahead;
  for (const Segment& segment : tile.segments) {
    const float* x[kPixels];
    unrolled<kPixels>([&](int pixel) { x[pixel] = tile.x + tile.origins[pixel] + segment.offset; });

    const float* row = tile.panel + (segment.row * width);
    for (int64_t step = 0; step < segment.rows; ++step, row += width) {
      __builtin_prefetch(row + ahead, 0, 2);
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
  store_tile<kPixels, kVectors>(tile, sums);
}

/// The lanes share the terms of a panel's only filter.
template <int kPixels>
HWY_NOINLINE HWY_FLATTEN void sum_narrow_tile(const Tile& tile) {
  Vector sums[kPixels];
  unrolled<kPixels>([&](int pixel) HWY_ATTR { sums[pixel] = hn::Zero(kTag); });

  for (const Segment& segment : tile.segments) {
    const float* x = tile.x + segment.offset;
    for_each_vector(segment.rows, [&](auto part) HWY_ATTR {
      const Vector weights = part.load(tile.panel + segment.row);
      unrolled<kPixels>([&](int pixel) HWY_ATTR {
        sums[pixel] = hn::MulAdd(part.load(x + tile.origins[pixel]), weights, sums[pixel]);
      });
    });
  }

  unrolled<kPixels>([&](int pixel) HWY_ATTR { sums[pixel] = hn::SumOfLanes(kTag, sums[pixel]); });
  store_tile<kPixels, 1>(tile, sums);
}

using TileFunctions = std::array<void (*)(const Tile&), kTilePixels>;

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

/// The pixels of a few tiles, whose sums are finished together while they are in the cache.
struct Batch {
  const int64_t* origins;
  std::span<const int64_t> places;
  float* sums;
  int64_t sums_stride;
};

constexpr int32_t kBatchTiles = 4;
constexpr int64_t kBatchFloats = kBatchTiles * kTilePixels * kMostVectors * kLanes;
static_assert(kBatchFloats % kBatchLength == 0);

/// Adds the bias and the residual to a batch's sums, clips them, and hands them to
/// `store(part, place, values)` vector by vector. Returns whether they were finite with the bias.
template <typename Store>
HWY_INLINE bool bound_sums(const Batch batch, const ConvOperands operands, int64_t filters,
                           const Store& store) {
  namespace math = simd::HWY_NAMESPACE;
  auto is_finite = hn::Eq(hn::Zero(kTag), hn::Zero(kTag));
  for_each_vector(filters, [&](auto part) HWY_ATTR {
    const Vector bias = operands.bias == nullptr ? hn::Zero(kTag) : part.load(operands.bias);
    const float* row = batch.sums + part.start;
    Vector witness = hn::Zero(kTag);
    for (const int64_t place : batch.places) {
      Vector sums = hn::Add(hn::Load(kTag, row), bias);
      witness = hn::Add(witness, sums);
      if (operands.residual != nullptr) {
        sums = hn::Add(sums, part.load(operands.residual + place));
      }
      store(part, place,
            math::at_most(kTag, math::at_least(kTag, sums, operands.low), operands.high));
      row += batch.sums_stride;
    }
    is_finite = hn::And(is_finite, hn::IsFinite(witness));
  });
  return hn::AllTrue(kTag, is_finite);
}

/// Writes a batch's results. Returns whether its sums were finite with the bias.
HWY_NOINLINE HWY_FLATTEN bool finish_batch(const Batch& batch, const ConvOperands& operands,
                                           int64_t filters) {
  float* const output = operands.output;
  if (operands.activation.empty()) {
    return bound_sums(batch, operands, filters,
                      [output](auto part, int64_t place, Vector values)
                          HWY_ATTR { part.store(values, output + place); });
  }

  HWY_ALIGN float bounded[kBatchFloats];
  float* end = bounded;
  const bool is_finite =
      bound_sums(batch, operands, filters, [&](auto, int64_t, Vector values) HWY_ATTR {
        hn::Store(values, kTag, end);
        end += kLanes;
      });
  for (float* spare = end; (spare - bounded) % kBatchLength != 0; spare += kLanes) {
    hn::Store(hn::Zero(kTag), kTag, spare);
  }
  activate_batches(operands.activation, bounded, end - bounded);

  const float* next = bounded;
  for_each_vector(filters, [&, places = batch.places](auto part) HWY_ATTR {
    for (const int64_t place : places) {
      part.store(hn::Load(kTag, next), output + place);
      next += kLanes;
    }
  });
  return is_finite;
}

/// Adds up again, in float64, those of a batch's sums that overflowed on the way. `segments` are
/// those of all slices. A window that is not finite itself is left as it is.
HWY_NOINLINE void mend_batch(const Batch& batch, std::span<const Segment> segments,
                             const PanelProduct& product) {
  for (int64_t pixel = 0; pixel < std::ssize(batch.places); ++pixel) {
    const float* x = product.operands.x + batch.origins[pixel];
    const bool is_finite = std::ranges::all_of(segments, [&](const Segment& segment) {
      return std::ranges::all_of(std::span(x + segment.offset, segment.rows),
                                 [](float item) { return std::isfinite(item); });
    });

    for (int64_t filter = 0; filter < product.filters; ++filter) {
      const float bias = product.operands.bias == nullptr ? 0 : product.operands.bias[filter];
      float& sum = batch.sums[(pixel * batch.sums_stride) + filter];
      sum += bias;
      if (std::isfinite(sum) || !is_finite) {
        continue;
      }

      double wide = 0;
      for (const Segment& segment : segments) {
        for (int64_t step = 0; step < segment.rows; ++step) {
          wide += double{x[segment.offset + step]} *
                  product.panel[((segment.row + step) * product.width) + filter];
        }
      }
      sum = static_cast<float>(wide + bias);
    }
  }

  ConvOperands unbiased = product.operands;
  unbiased.bias = nullptr;
  finish_batch(batch, unbiased, product.filters);
}

/// The output and the residual are first touched after the sums, by when they have arrived.
HWY_INLINE void prefetch_results(std::span<const int64_t> places, const PanelProduct& product) {
  const std::array<const float*, 2> tensors = {product.operands.output, product.operands.residual};
  for (const float* results : tensors) {
    for (int64_t filter = 0; results != nullptr && filter < product.filters;
         filter += kLineFloats) {
      for (const int64_t place : places) {
        __builtin_prefetch(results + place + filter);
      }
    }
  }
}

void run_pass(const PixelBlock& block, const Pass& pass, const PanelProduct& product) {
  const TileFunctions& functions = tile_functions(product);
  const Segment* segments = block.segments.data();
  Tile tile{.x = product.operands.x,
            .origins = nullptr,
            .segments = {segments + pass.first_segment, segments + pass.end_segment},
            .panel = product.panel,
            .width = product.width,
            .ahead = 0,
            .sums = nullptr,
            .sums_stride = std::max(product.width, kLanes),
            .continues = !pass.is_first()};

  // The tiles are nearly equal, as one of few pixels cannot keep the processor busy.
  const auto pixels = static_cast<int32_t>(pass.end_pixel - pass.first_pixel);
  const int32_t tiles = (pixels + int32_t{kTilePixels} - 1) / int32_t{kTilePixels};
  const int32_t least_pixels = pixels / tiles;
  const int32_t larger_tiles = pixels % tiles;

  HWY_ALIGN float whole_sums[kBatchFloats];
  int64_t pixel = pass.first_pixel;
  for (int32_t index = 0; index < tiles;) {
    const int64_t first = pixel;
    float* sums = pass.is_first() && pass.is_last
                      ? whole_sums
                      : product.partial_sums + (first * tile.sums_stride);
    for (const int32_t end = std::min(index + kBatchTiles, tiles); index < end; ++index) {
      const size_t count = least_pixels + (index < larger_tiles ? 1 : 0);
      tile.origins = &block.origins[pixel];
      tile.sums = sums + ((pixel - first) * tile.sums_stride);

      // The first tiles fetch the next slice, each one line of every row.
      const int64_t line = index * kLineFloats;
      tile.ahead = line < tile.width ? (block.slice_rows * tile.width) + line : 0;
      if (pass.is_last) {
        prefetch_results({&block.places[pixel], count}, product);
      }
      functions[count - 1](tile);
      pixel += count;
    }

    const Batch batch{.origins = &block.origins[first],
                      .places = {&block.places[first], static_cast<size_t>(pixel - first)},
                      .sums = sums,
                      .sums_stride = tile.sums_stride};
    if (pass.is_last && HWY_UNLIKELY(!finish_batch(batch, product.operands, product.filters))) {
      mend_batch(batch, {segments + pass.earliest_segment, segments + pass.end_segment}, product);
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
