#include <algorithm>
#include <array>
#include <utility>

#include "gemm/panel.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "gemm/panel_simd.cpp"
#include <hwy/foreach_target.h>  // IWYU pragma: keep
#include <hwy/highway.h>

#include "simd/halves-inl.hpp"
#include "simd/math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::gemm::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
namespace math = simd::HWY_NAMESPACE;

using Tag = hn::ScalableTag<float>;
using Vector = hn::Vec<Tag>;

constexpr Tag kTag;
constexpr int64_t kLanes = hn::MaxLanes(kTag);
constexpr int64_t kWidth = 2 * kLanes;
constexpr std::array<float, kWidth> kZeros = {};

/// AVX-512 has twice as many registers as the others.
constexpr int kTallestTile = kLanes == 16 ? kTileRows : kTileRows / 2;

/// A few rows of a panel's product: sums = start + left @ panel + residual.
struct Tile {
  const float* left;
  int64_t left_stride;
  const float* panel;
  int64_t depth;
  const float* start;
  int64_t start_stride;
  float* sums;
  int64_t sums_stride;

  /// Null for none.
  const float* residual;
  int64_t residual_stride;

  /// It fetches memory from here on, moving this many floats for each step of the depth.
  const float* upcoming;
  int64_t upcoming_step;
};

/// Calls `visit(row, vector)` for each vector of a tile, unrolled to keep the sums in registers.
template <int kRows, int kVectors, typename Visit>
HWY_INLINE void unrolled(const Visit& visit) {
  HWY_UNROLL(kTallestTile)
  for (int row = 0; row < kRows; ++row) {
    HWY_UNROLL(2)
    for (int vector = 0; vector < kVectors; ++vector) {
      visit(row, vector);
    }
  }
}

/// Computes the first `kVectors` of each row: both, or one for a panel that is half empty.
/// Returns whether all sums were finite.
template <typename Weight, int kRows, int kVectors>
HWY_NOINLINE bool multiply_tile(const Tile& tile) {
  Vector sums[kRows][kVectors];
  const auto add_rows = [&](const float* rows, int64_t stride) HWY_ATTR {
    unrolled<kRows, kVectors>([&](int row, int vector) HWY_ATTR {
      const Vector term = hn::LoadU(kTag, rows + (row * stride) + (vector * kLanes));
      sums[row][vector] = hn::Add(sums[row][vector], term);
    });
  };

  // The output is first touched at the end, by when it has arrived.
  unrolled<kRows, kVectors>([&](int row, int vector) HWY_ATTR {
    __builtin_prefetch(tile.sums + (row * tile.sums_stride) + (vector * (kWidth - 1)));
    sums[row][vector] = hn::Zero(kTag);
  });

  const auto* panel = reinterpret_cast<const Weight*>(tile.panel);
  const float* upcoming = tile.upcoming;
  HWY_UNROLL(2)
  for (int64_t step = 0; step < tile.depth; ++step) {
    __builtin_prefetch(upcoming, 0, 2);
    unrolled<kRows, kVectors>([&](int row, int vector) HWY_ATTR {
      const Vector factor = hn::Set(kTag, tile.left[(row * tile.left_stride) + step]);
      sums[row][vector] = hn::MulAdd(factor, math::load_widened(kTag, panel + (vector * kLanes)),
                                     sums[row][vector]);
    });
    panel += kWidth;
    upcoming += tile.upcoming_step;
  }

  add_rows(tile.start, tile.start_stride);

  // Zero times a finite number is zero, and otherwise NaN.
  Vector probes[2] = {hn::Zero(kTag), hn::Zero(kTag)};
  unrolled<kRows, kVectors>([&](int row, int vector) HWY_ATTR {
    probes[vector] = hn::MulAdd(sums[row][vector], hn::Zero(kTag), probes[vector]);
  });
  const bool is_finite = hn::AllFalse(kTag, hn::IsEitherNaN(probes[0], probes[1]));

  if (tile.residual != nullptr) {
    add_rows(tile.residual, tile.residual_stride);
  }

  float* const output = tile.sums;
  const int64_t stride = tile.sums_stride;
  unrolled<kRows, kVectors>([&](int row, int vector) HWY_ATTR {
    hn::StoreU(sums[row][vector], kTag, output + (row * stride) + (vector * kLanes));
  });
  return is_finite;
}

using TileFunctions = std::array<bool (*)(const Tile&), kTallestTile>;

template <typename Weight, int kVectors, int... kIndices>
constexpr TileFunctions tiles_of_each_height(std::integer_sequence<int, kIndices...> /*indices*/) {
  return {multiply_tile<Weight, kIndices + 1, kVectors>...};
}

template <typename Weight, int kVectors>
constexpr TileFunctions kTileFunctions =
    tiles_of_each_height<Weight, kVectors>(std::make_integer_sequence<int, kTallestTile>());

/// Applies an epilogue that has an activation to the sums of a tile, in place.
HWY_INLINE void activate(const Tile& tile, int64_t rows, const Epilogue& epilogue,
                         const float* residual) {
  const auto transform = [&](const auto& function) HWY_ATTR {
    float* place = tile.sums;
    const int64_t stride = tile.sums_stride;
    for (int64_t row = 0; row < rows; ++row, place += stride) {
      const Vector low = function(hn::LoadU(kTag, place), row, 0);
      const Vector high = function(hn::LoadU(kTag, place + kLanes), row, kLanes);
      hn::StoreU(low, kTag, place);
      hn::StoreU(high, kTag, place + kLanes);
    }
  };

  if (epilogue.activation == Activation::relu) {
    transform([](Vector x, int64_t, int64_t) HWY_ATTR { return math::relu(kTag, x); });
  } else if (epilogue.activation == Activation::gelu) {
    transform([](Vector x, int64_t, int64_t) HWY_ATTR { return math::gelu(kTag, x); });
  } else if (epilogue.activation == Activation::gelu_tanh) {
    transform([](Vector x, int64_t, int64_t) HWY_ATTR { return math::gelu_tanh(kTag, x); });
  } else if (epilogue.activation == Activation::strict_gelu) {
    transform([](Vector x, int64_t, int64_t)
                  HWY_ATTR { return math::strictly(kTag, x, math::gelu(kTag, x)); });
  } else {
    transform([](Vector x, int64_t, int64_t)
                  HWY_ATTR { return math::strictly(kTag, x, math::gelu_tanh(kTag, x)); });
  }

  if (residual != nullptr) {
    transform(
        [residual, stride = epilogue.residual_stride](Vector x, int64_t row, int64_t column)
            HWY_ATTR { return hn::Add(x, hn::LoadU(kTag, residual + (row * stride) + column)); });
  }
}

/// Whether one vector of each row is all that a product needs.
bool is_half_empty(const Product& product) {
  return product.columns <= kLanes && product.epilogue.activation == Activation::none &&
         product.packed_dtype == sdk::DType::float32;
}

const TileFunctions& tile_functions(const Product& product) {
  if (product.packed_dtype == sdk::DType::float32) {
    return is_half_empty(product) ? kTileFunctions<float, 1> : kTileFunctions<float, 2>;
  }
  return product.packed_dtype == sdk::DType::float16 ? kTileFunctions<sdk::Float16, 2>
                                                     : kTileFunctions<sdk::BFloat16, 2>;
}

/// Reads and writes rows of the panel's width, or half of it, whatever the product's columns.
bool multiply_whole_vectors(const PanelProduct& panel) {
  const Product& product = panel.product;
  const Epilogue& epilogue = product.epilogue;
  const bool activates = epilogue.activation != Activation::none;
  const TileFunctions& functions = tile_functions(product);
  const int32_t pitch = product.packed_dtype == sdk::DType::float32 ? kWidth : kWidth / 2;

  // The tiles are nearly equal, as one of few rows cannot keep the processor busy.
  const auto rows = static_cast<int32_t>(product.rows);
  const int32_t tiles = (rows + kTallestTile - 1) / kTallestTile;
  const int32_t taller_tiles = rows % tiles;
  const int32_t least_height = rows / tiles;

  Tile tile{.left = product.left,
            .left_stride = product.left_stride,
            .panel = product.packed,
            .depth = product.depth,
            .start = epilogue.bias != nullptr ? epilogue.bias : kZeros.data(),
            .start_stride = panel.continues ? product.output_stride : 0,
            .sums = product.output,
            .sums_stride = product.output_stride,
            .residual = nullptr,
            .residual_stride = epilogue.residual_stride,
            .upcoming = panel.upcoming,
            .upcoming_step = (pitch + tiles - 1) / tiles};
  const float* residual = epilogue.residual;
  bool is_finite = true;
  for (int32_t index = 0; index < tiles; ++index) {
    const int64_t height = least_height + (index < taller_tiles ? 1 : 0);
    tile.start = panel.continues ? tile.sums : tile.start;
    tile.residual = activates ? nullptr : residual;
    for (int64_t row = 0; residual != nullptr && row < height; ++row) {
      __builtin_prefetch(residual + (row * epilogue.residual_stride));
    }

    is_finite &= functions[height - 1](tile);
    if (activates) {
      activate(tile, height, epilogue, residual);
    }

    tile.left += height * tile.left_stride;
    tile.sums += height * tile.sums_stride;
    tile.upcoming += tile.upcoming_step * tile.depth;
    residual = residual == nullptr ? nullptr : residual + (height * epilogue.residual_stride);
  }
  return is_finite;
}

/// Copies the first `columns` of each row to rows of the panel's width, filled up with zeros.
HWY_INLINE float* widen(const float* from, int64_t stride, int64_t rows, int64_t columns,
                        float* to) {
  const auto high_count = static_cast<size_t>(std::max<int64_t>(columns - kLanes, 0));
  for (int64_t row = 0; row < rows; ++row) {
    const float* source = from + (row * stride);
    hn::StoreU(hn::LoadN(kTag, source, columns), kTag, to + (row * kWidth));
    hn::StoreU(hn::LoadN(kTag, source + kLanes, high_count), kTag, to + (row * kWidth) + kLanes);
  }
  return to;
}

/// Works on widened copies, so that nothing beyond the last column is touched.
bool multiply_narrow_panel(const PanelProduct& narrow) {
  const Product& product = narrow.product;
  const Epilogue& epilogue = product.epilogue;
  HWY_ALIGN float bias[kWidth];
  HWY_ALIGN float residual[kBlockRows * kWidth];
  HWY_ALIGN float sums[kBlockRows * kWidth];

  PanelProduct wide = narrow;
  wide.product.output = sums;
  wide.product.output_stride = kWidth;
  if (narrow.continues) {
    widen(product.output, product.output_stride, product.rows, product.columns, sums);
  }
  if (epilogue.bias != nullptr) {
    wide.product.epilogue.bias = widen(epilogue.bias, 0, 1, product.columns, bias);
  }
  if (epilogue.residual != nullptr) {
    wide.product.epilogue.residual =
        widen(epilogue.residual, epilogue.residual_stride, product.rows, product.columns, residual);
    wide.product.epilogue.residual_stride = kWidth;
  }
  const bool is_finite = multiply_whole_vectors(wide);

  for (int64_t row = 0; row < product.rows; ++row) {
    float* output = product.output + (row * product.output_stride);
    for (int64_t column = 0; column < product.columns; column += kLanes) {
      hn::StoreN(hn::Load(kTag, sums + (row * kWidth) + column), kTag, output + column,
                 product.columns - column);
    }
  }
  return is_finite;
}

constexpr int64_t kSquare = 4;

/// Packs a square of kSquare rows and columns, whose columns have adjacent elements.
HWY_INLINE void transpose_square(const float* from, int64_t column_stride, float* to) {
  const hn::FixedTag<float, kSquare> tag;
  const auto first = hn::LoadU(tag, from);
  const auto second = hn::LoadU(tag, from + column_stride);
  const auto third = hn::LoadU(tag, from + (2 * column_stride));
  const auto fourth = hn::LoadU(tag, from + (3 * column_stride));

  const auto upper_even = hn::InterleaveLower(tag, first, third);
  const auto upper_odd = hn::InterleaveLower(tag, second, fourth);
  const auto lower_even = hn::InterleaveUpper(tag, first, third);
  const auto lower_odd = hn::InterleaveUpper(tag, second, fourth);
  hn::StoreU(hn::InterleaveLower(tag, upper_even, upper_odd), tag, to);
  hn::StoreU(hn::InterleaveUpper(tag, upper_even, upper_odd), tag, to + kWidth);
  hn::StoreU(hn::InterleaveLower(tag, lower_even, lower_odd), tag, to + (2 * kWidth));
  hn::StoreU(hn::InterleaveUpper(tag, lower_even, lower_odd), tag, to + (3 * kWidth));
}

void pack_panel(const Matrix& matrix, float* panel) {
  const Matrix right = matrix;
  if (right.column_stride == 1) {
    widen(right.data, right.row_stride, right.rows, right.columns, panel);
    return;
  }

  const int64_t square_rows = right.row_stride == 1 ? right.rows / kSquare * kSquare : 0;
  const int64_t square_columns = right.columns / kSquare * kSquare;

  // The columns may share one set of the cache, so a line of each is used up before the next.
  constexpr int64_t kLineRows = 16;
  for (int64_t first = 0; first < square_rows; first += kLineRows) {
    for (int64_t column = 0; column < square_columns; column += kSquare) {
      for (int64_t row = first; row < std::min(first + kLineRows, square_rows); row += kSquare) {
        transpose_square(right.data + row + (column * right.column_stride), right.column_stride,
                         panel + (row * kWidth) + column);
      }
    }
  }

  for (int64_t row = square_columns == kWidth ? square_rows : 0; row < right.rows; ++row) {
    for (int64_t column = row < square_rows ? square_columns : 0; column < kWidth; ++column) {
      panel[(row * kWidth) + column] =
          column < right.columns
              ? right.data[(row * right.row_stride) + (column * right.column_stride)]
              : 0;
    }
  }
}

bool multiply_panel(const PanelProduct& panel) {
  const bool is_whole = panel.product.columns == (is_half_empty(panel.product) ? kLanes : kWidth);
  return is_whole ? multiply_whole_vectors(panel) : multiply_narrow_panel(panel);
}

int64_t panel_width() { return kWidth; }

}  // namespace
}  // namespace tenon::gemm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::gemm {

HWY_EXPORT(multiply_panel);
HWY_EXPORT(pack_panel);
HWY_EXPORT(panel_width);

bool multiply_panel(const PanelProduct& panel) {
  return HWY_DYNAMIC_DISPATCH(multiply_panel)(panel);
}

void pack_panel(const Matrix& right, float* panel) {
  HWY_DYNAMIC_DISPATCH(pack_panel)(right, panel);
}

int64_t panel_width() { return HWY_DYNAMIC_DISPATCH(panel_width)(); }

}  // namespace tenon::gemm
#endif
