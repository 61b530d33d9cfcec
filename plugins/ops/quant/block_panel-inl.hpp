// Products with block-quantised weights, which are taken apart in registers.
#if defined(TENON_QUANT_BLOCK_PANEL_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_QUANT_BLOCK_PANEL_INL
#undef TENON_QUANT_BLOCK_PANEL_INL
#else
#define TENON_QUANT_BLOCK_PANEL_INL
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <cstring>

#include "tile-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::quant::HWY_NAMESPACE {

/// The zero points of one vector of a block's columns.
HWY_INLINE Reals load_zeros(const BlockPanel& panel, int64_t place) {
  if (panel.byte_zeros != nullptr) {
    const auto bytes = hn::LoadU(kBytePerLane, panel.byte_zeros + place);
    return hn::ConvertTo(kReal, hn::PromoteTo(kWhole, bytes));
  }
  return panel.float_zeros != nullptr ? hn::LoadU(kReal, panel.float_zeros + place)
                                      : hn::Set(kReal, 1 << (panel.bits - 1));
}

inline void write_totals(const BlockPanel& panel, const float* totals, int64_t first,
                         int64_t rows) {
  const PanelOutput& output = panel.output;
  for (int64_t row = first; row < std::min(first + rows, output.rows); ++row) {
    auto* target = reinterpret_cast<float*>(output.data + (row * output.row_bytes));
    for (int64_t column = 0; column < output.columns; column += kLanes) {
      const int64_t count = output.columns - column;
      Reals total = hn::Load(kReal, totals + ((row - first) * kPanelWidth) + column);
      if (panel.biases != nullptr) {
        total = hn::Add(total, load_first(kReal, panel.biases + column, count));
      }
      store_first(total, kReal, target + column, count);
    }
  }
}

/// Adds the products of one step of a panel. `starts` lead to each row's bytes for it.
template <Dot kDot, int kBits, int kRows>
HWY_INLINE void add_step(Words (&sums)[kRows][kTileVectors], const uint8_t* weights,
                         const int8_t* x, const int64_t (&starts)[kRows]) {
  const Words mask = hn::BitCast(kWhole, hn::Set(kUnsignedByte, (1 << kBits) - 1));
  HWY_UNROLL(4)
  for (int field = 0; field < 8 / kBits; ++field) {
    Words fields[kTileVectors];
    HWY_UNROLL(4)
    for (int vector = 0; vector < kTileVectors; ++vector) {
      const Words words = load_words(weights, vector);
      fields[vector] = hn::And(field == 0 ? words : hn::ShiftRightSame(words, field * kBits), mask);
    }

    HWY_UNROLL(8)
    for (int row = 0; row < kRows; ++row) {
      const Words bytes = repeat_word(x + starts[row] + (field * kWordBytes));
      HWY_UNROLL(4)
      for (int vector = 0; vector < kTileVectors; ++vector) {
        sums[row][vector] = add_products<kDot>(sums[row][vector], fields[vector], bytes);
      }
    }
  }
}

/// For activations that are rounded to bytes. The sum within a block is exact.
template <Dot kDot, int kBits, int kRows>
void rounded_tile(const BlockPanel& panel, int64_t first) {
  const BlockSummary* summaries[kRows];
  int64_t starts[kRows];
  for (int row = 0; row < kRows; ++row) {
    const int64_t blocks_before = std::min(first + row, panel.output.rows - 1) * panel.block_count;
    summaries[row] = panel.summaries + blocks_before;
    starts[row] = blocks_before * panel.block_length;
  }

  HWY_ALIGN float totals[kRows * kPanelWidth] = {};
  const auto* x = static_cast<const int8_t*>(panel.x);
  const uint8_t* weights = panel.weights;
  for (int64_t block = 0; block < panel.block_count; ++block) {
    Words sums[kRows][kTileVectors];
    HWY_UNROLL(32)
    for (int index = 0; index < kRows * kTileVectors; ++index) {
      sums[index / kTileVectors][index % kTileVectors] = hn::Zero(kWhole);
    }
    for (const int8_t* end = x + panel.block_length; x < end; x += 32 / kBits) {
      add_step<kDot, kBits>(sums, weights, x, starts);
      weights += kStepBytes;
    }

    HWY_UNROLL(4)
    for (int vector = 0; vector < kTileVectors; ++vector) {
      const int64_t place = (block * kPanelWidth) + (vector * kLanes);
      const Reals scales = hn::LoadU(kReal, panel.scales + place);
      const Reals zeros = load_zeros(panel, place);
      HWY_UNROLL(8)
      for (int row = 0; row < kRows; ++row) {
        const BlockSummary& summary = summaries[row][block];
        const Reals centred = hn::NegMulAdd(zeros, hn::Set(kReal, summary.sum),
                                            hn::ConvertTo(kReal, sums[row][vector]));
        const Reals scale = hn::Mul(scales, hn::Set(kReal, summary.scale));
        float* total = totals + (row * kPanelWidth) + (vector * kLanes);
        hn::Store(hn::MulAdd(centred, scale, hn::Load(kReal, total)), kReal, total);
      }
    }
  }
  write_totals(panel, totals, first, kRows);
}

/// For activations that stay floats.
template <int kRows>
void float_tile(const BlockPanel& panel, int64_t first) {
  int64_t starts[kRows];
  Reals sums[kRows][kTileVectors];
  HWY_UNROLL(8)
  for (int row = 0; row < kRows; ++row) {
    starts[row] =
        std::min(first + row, panel.output.rows - 1) * panel.block_count * panel.block_length;
    HWY_UNROLL(4)
    for (Reals& sum : sums[row]) {
      sum = hn::Zero(kReal);
    }
  }

  const Words mask = hn::Set(kWhole, (1 << panel.bits) - 1);
  const auto* x = static_cast<const float*>(panel.x);
  const uint8_t* weights = panel.weights;
  for (int64_t block = 0; block < panel.block_count; ++block) {
    const float* scales = panel.scales + (block * kPanelWidth);
    Reals zeros[kTileVectors];
    for (int vector = 0; vector < kTileVectors; ++vector) {
      zeros[vector] = load_zeros(panel, (block * kPanelWidth) + (vector * kLanes));
    }

    for (const float* end = x + panel.block_length; x < end; weights += kStepBytes) {
      for (int shift = 0; shift < 32; shift += panel.bits, ++x) {
        HWY_UNROLL(4)
        for (int vector = 0; vector < kTileVectors; ++vector) {
          const Words field = hn::And(hn::ShiftRightSame(load_words(weights, vector), shift), mask);
          const Reals weight = hn::Mul(hn::Sub(hn::ConvertTo(kReal, field), zeros[vector]),
                                       hn::LoadU(kReal, scales + (vector * kLanes)));
          HWY_UNROLL(8)
          for (int row = 0; row < kRows; ++row) {
            sums[row][vector] =
                hn::MulAdd(hn::Set(kReal, x[starts[row]]), weight, sums[row][vector]);
          }
        }
      }
    }
  }

  HWY_ALIGN float totals[kRows * kPanelWidth];
  HWY_UNROLL(32)
  for (int index = 0; index < kRows * kTileVectors; ++index) {
    hn::Store(sums[index / kTileVectors][index % kTileVectors], kReal, totals + (index * kLanes));
  }
  write_totals(panel, totals, first, kRows);
}

template <Dot kNarrow, Dot kWide>
void multiply_blocks(const BlockPanel& panel) {
  if (panel.summaries == nullptr) {
    for_each_tile(panel, float_tile<kTileRows>, float_tile<1>);
  } else if (panel.bits == 2) {
    for_each_tile(panel, rounded_tile<kNarrow, 2, kTileRows>, rounded_tile<kNarrow, 2, 1>);
  } else if (panel.bits == 4) {
    for_each_tile(panel, rounded_tile<kNarrow, 4, kTileRows>, rounded_tile<kNarrow, 4, 1>);
  } else {
    for_each_tile(panel, rounded_tile<kWide, 8, kTileRows>, rounded_tile<kWide, 8, 1>);
  }
}

}  // namespace tenon::quant::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
