// Exact products of bytes.
#if defined(TENON_QUANT_INTEGER_PANEL_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_QUANT_INTEGER_PANEL_INL
#undef TENON_QUANT_INTEGER_PANEL_INL
#else
#define TENON_QUANT_INTEGER_PANEL_INL
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <cstring>
#include <type_traits>

#include "rounding-inl.hpp"
#include "tile-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::quant::HWY_NAMESPACE {

/// Writes the rows from `first` up to `last` as `T`, where uint8 stands for either kind of byte.
template <typename T>
HWY_INLINE void finish_rows(const IntegerPanel& panel, const int32_t* sums, int64_t first,
                            int64_t last) {
  // The stores cannot change copies, which thus stay in registers.
  const PanelOutput output = panel.output;
  const int32_t* row_sums = panel.row_sums;
  const bool is_signed = panel.dtype == sdk::DType::int8;
  const Reals zero = hn::Set(kReal, panel.output_zero);

  for (int64_t column = 0; column < output.columns; column += kLanes) {
    const int64_t count = output.columns - column;
    const Reals scale = hn::LoadU(kReal, panel.scales + column);
    const Reals bias = hn::LoadU(kReal, panel.biases + column);
    const Words zeros =
        row_sums != nullptr ? hn::LoadU(kWhole, panel.weight_zeros + column) : hn::Zero(kWhole);

    for (int64_t row = first; row < last; ++row) {
      Words sum = hn::Load(kWhole, sums + ((row - first) * kPanelWidth) + column);
      if (row_sums != nullptr) {
        sum = hn::Sub(sum, hn::Mul(zeros, hn::Set(kWhole, row_sums[row])));
      }

      T* target = reinterpret_cast<T*>(output.data + (row * output.row_bytes)) + column;
      const Reals scaled = hn::Add(hn::Mul(hn::ConvertTo(kReal, sum), scale), bias);
      if constexpr (std::is_same_v<T, int32_t>) {
        store_first(sum, kWhole, target, count);
      } else if constexpr (std::is_same_v<T, float>) {
        store_first(scaled, kReal, target, count);
      } else {
        store_first(round_to_bytes(scaled, zero, is_signed), kBytePerLane, target, count);
      }
    }
  }
}

inline void finish_tile(const IntegerPanel& panel, const int32_t* sums, int64_t first,
                        int64_t rows) {
  const int64_t last = std::min(first + rows, panel.output.rows);
  if (panel.dtype == sdk::DType::int32) {
    finish_rows<int32_t>(panel, sums, first, last);
  } else if (panel.dtype == sdk::DType::float32) {
    finish_rows<float>(panel, sums, first, last);
  } else {
    finish_rows<uint8_t>(panel, sums, first, last);
  }
}

template <Dot kDot, int kRows>
void integer_tile(const IntegerPanel& panel, int64_t first) {
  const uint8_t* rows[kRows];
  Words sums[kRows][kTileVectors];
  HWY_UNROLL(8)
  for (int row = 0; row < kRows; ++row) {
    rows[row] = panel.x + panel.row_starts[std::min(first + row, panel.output.rows - 1)];
    HWY_UNROLL(4)
    for (int vector = 0; vector < kTileVectors; ++vector) {
      sums[row][vector] = load_words(panel.initial_sums, vector);
    }
  }

  const int8_t* weights = panel.weights;
  for (const int64_t start : panel.segment_starts) {
    const int64_t end = start + (panel.segment_words * kWordBytes);
    for (int64_t place = start; place < end; place += kWordBytes, weights += kStepBytes) {
      prefetch_step<kRows, kTileVectors>(weights);
      HWY_UNROLL(8)
      for (int row = 0; row < kRows; ++row) {
        const Words x = repeat_word(rows[row] + place);
        HWY_UNROLL(4)
        for (int vector = 0; vector < kTileVectors; ++vector) {
          sums[row][vector] = add_products<kDot>(sums[row][vector], x, load_words(weights, vector));
        }
      }
    }
  }
  pin_tile(sums);

  HWY_ALIGN int32_t stored[kRows * kPanelWidth];
  HWY_UNROLL(8)
  for (int row = 0; row < kRows; ++row) {
    HWY_UNROLL(4)
    for (int vector = 0; vector < kTileVectors; ++vector) {
      hn::Store(sums[row][vector], kWhole, stored + (row * kPanelWidth) + (vector * kLanes));
    }
  }
  finish_tile(panel, stored, first, kRows);
}

template <Dot kNarrow, Dot kWide>
void multiply_integers(const IntegerPanel& panel) {
  if (panel.is_narrow) {
    for_each_tile(panel, integer_tile<kNarrow, kTileRows>, integer_tile<kNarrow, 1>);
  } else {
    for_each_tile(panel, integer_tile<kWide, kTileRows>, integer_tile<kWide, 1>);
  }
}

/// Each word has one weight, so no way of multiplying can saturate.
template <Dot kDot>
void multiply_depthwise(const IntegerPanel& panel) {
  HWY_ALIGN int32_t stored[kTileRows * kPanelWidth];
  for (int64_t first = 0; first < panel.output.rows; first += kTileRows) {
    const uint8_t* rows[kTileRows];
    for (int row = 0; row < kTileRows; ++row) {
      rows[row] = panel.x + panel.row_starts[std::min(first + row, panel.output.rows - 1)];
    }

    for (int64_t column = 0; column < panel.output.columns; column += kLanes) {
      Words sums[kTileRows];
      HWY_UNROLL(8)
      for (Words& sum : sums) {
        sum = hn::LoadU(kWhole, panel.initial_sums + column);
      }

      const int8_t* step = panel.weights + (column * kWordBytes);
      for (const int64_t start : panel.segment_starts) {
        HWY_UNROLL(8)
        for (int row = 0; row < kTileRows; ++row) {
          const Words x = load_widened(rows[row] + start + column, kLanes, false);
          sums[row] = add_products<kDot>(sums[row], x, load_words(step, 0));
          if (panel.weight_zeros != nullptr) {
            const Words zeros = hn::LoadU(kWhole, panel.weight_zeros + column);
            sums[row] = hn::Sub(sums[row], hn::Mul(x, zeros));
          }
        }
        step += kStepBytes;
      }

      HWY_UNROLL(8)
      for (int row = 0; row < kTileRows; ++row) {
        hn::Store(sums[row], kWhole, stored + (row * kPanelWidth) + column);
      }
    }
    finish_tile(panel, stored, first, kTileRows);
  }
}

inline int32_t sum_bytes(const uint8_t* bytes, int64_t count) {
  const hn::ScalableTag<uint64_t> wide;
  auto sums = hn::Zero(wide);
  for (int64_t index = 0; index < count; index += kLanes * kWordBytes) {
    sums = hn::Add(sums, hn::SumsOf8(hn::LoadN(kUnsignedByte, bytes + index, count - index)));
  }
  return static_cast<int32_t>(hn::ReduceSum(wide, sums));
}

}  // namespace tenon::quant::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
