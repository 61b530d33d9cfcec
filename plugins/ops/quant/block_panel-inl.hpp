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

// A tile of rounded activations has both integer sums and float totals to keep in registers.
inline constexpr int kRoundedVectors = 2;
inline constexpr int64_t kRoundedWidth = kRoundedVectors * kLanes;

/// The scales of one vector of a block's columns.
HWY_INLINE Reals load_scales(const BlockPanel& panel, int64_t place) {
  if (!panel.has_short_scales) {
    return hn::LoadU(kReal, reinterpret_cast<const float*>(panel.scales) + place);
  }
  const hn::Rebind<uint16_t, decltype(kWhole)> tag;
  const auto halves = hn::LoadU(tag, reinterpret_cast<const uint16_t*>(panel.scales) + place);
  return hn::BitCast(kReal, hn::ShiftLeft<16>(hn::PromoteTo(kWhole, halves)));
}

HWY_INLINE Reals load_zeros(const BlockPanel& panel, int64_t place) {
  if (panel.zeros == nullptr) {
    return hn::Set(kReal, 1 << (panel.bits - 1));
  }
  if (!panel.has_byte_zeros) {
    return hn::LoadU(kReal, reinterpret_cast<const float*>(panel.zeros) + place);
  }
  const auto bytes = hn::LoadU(kBytePerLane, reinterpret_cast<const uint8_t*>(panel.zeros) + place);
  return hn::ConvertTo(kReal, hn::PromoteTo(kWhole, bytes));
}

/// `totals` has `rows` rows of `width`.
inline void write_rows(const BlockPanel& panel, const float* totals, int64_t first, int64_t rows,
                       int64_t width) {
  const PanelOutput output = panel.output;
  const int64_t last = std::min(first + rows, output.rows);
  for (int64_t column = 0; column < output.columns; column += kLanes) {
    const int64_t count = output.columns - column;
    const Reals bias =
        panel.biases != nullptr ? load_first(kReal, panel.biases + column, count) : hn::Zero(kReal);
    for (int64_t row = first; row < last; ++row) {
      const Reals total = hn::Load(kReal, totals + ((row - first) * width) + column);
      auto* target = reinterpret_cast<float*>(output.data + (row * output.row_bytes));
      store_first(hn::Add(total, bias), kReal, target + column, count);
    }
  }
}

template <int kRows, int kVectors>
HWY_INLINE void write_totals(const BlockPanel& panel, const Reals (&totals)[kRows][kVectors],
                             int64_t first) {
  HWY_ALIGN float stored[kRows * kVectors * kLanes];
  HWY_UNROLL(32)
  for (int index = 0; index < kRows * kVectors; ++index) {
    hn::Store(totals[index / kVectors][index % kVectors], kReal, stored + (index * kLanes));
  }
  write_rows(panel, stored, first, kRows, kVectors * kLanes);
}

template <typename Tag, int kRows, int kVectors>
HWY_INLINE void clear_tile(Tag tag, hn::Vec<Tag> (&tile)[kRows][kVectors]) {
  HWY_UNROLL(32)
  for (int index = 0; index < kRows * kVectors; ++index) {
    tile[index / kVectors][index % kVectors] = hn::Zero(tag);
  }
}

template <int kRows>
HWY_INLINE void find_rows(const BlockPanel& panel, int64_t first, const std::byte* (&rows)[kRows]) {
  HWY_UNROLL(8)
  for (int row = 0; row < kRows; ++row) {
    rows[row] = panel.x + (std::min(first + row, panel.output.rows - 1) * panel.x_row_bytes);
  }
}

/// Adds the products of the rows' bytes from `begin` up to `end`, and moves `weights` past them.
template <Dot kDot, int kBits, int kRows>
HWY_INLINE void add_run(Words (&sums)[kRows][kRoundedVectors], const std::byte*& weights,
                        const std::byte* const (&rows)[kRows], int64_t begin, int64_t end) {
  const Words mask = hn::BitCast(kWhole, hn::Set(kUnsignedByte, (1 << kBits) - 1));
  int64_t place = begin;
  do {
    prefetch_step<kRows, kRoundedVectors>(weights);
    HWY_UNROLL(4)
    for (int shift = 0; shift < 8; shift += kBits) {
      Words fields[kRoundedVectors];
      HWY_UNROLL(2)
      for (int vector = 0; vector < kRoundedVectors; ++vector) {
        fields[vector] = hn::And(hn::ShiftRightSame(load_words(weights, vector), shift), mask);
      }

      HWY_UNROLL(8)
      for (int row = 0; row < kRows; ++row) {
        const Words bytes = repeat_word(rows[row] + place + (shift / kBits * kWordBytes));
        HWY_UNROLL(2)
        for (int vector = 0; vector < kRoundedVectors; ++vector) {
          sums[row][vector] = add_products<kDot>(sums[row][vector], fields[vector], bytes);
        }
      }
      if constexpr (kDot != Dot::vnni) {
        pin_tile(sums);
      }
    }
    weights += kRoundedWidth * kWordBytes;
    place += 32 / kBits;
  } while (place < end);
  pin_tile(sums);
}

/// The same for a whole block. Without VNNI, 32 products with narrow weights go into 16 bits first.
template <Dot kDot, int kBits, int kRows>
HWY_INLINE void add_block(Words (&sums)[kRows][kRoundedVectors], const std::byte*& weights,
                          const std::byte* const (&rows)[kRows], int64_t begin, int64_t end) {
  constexpr int64_t kLongestPairedRun = 32;
  if constexpr (kDot == Dot::narrow) {
    for (; begin < end; begin += kLongestPairedRun) {
      Words pairs[kRows][kRoundedVectors];
      clear_tile(kWhole, pairs);
      add_run<Dot::paired, kBits>(pairs, weights, rows, begin,
                                  std::min(end, begin + kLongestPairedRun));
      HWY_UNROLL(16)
      for (int index = 0; index < kRows * kRoundedVectors; ++index) {
        Words& sum = sums[index / kRoundedVectors][index % kRoundedVectors];
        sum = hn::Add(sum, join_pairs(pairs[index / kRoundedVectors][index % kRoundedVectors]));
      }
    }
  } else {
    add_run<kDot, kBits>(sums, weights, rows, begin, end);
  }
}

HWY_INLINE const BlockSummary& summary_at(const std::byte* block) {
  return *reinterpret_cast<const BlockSummary*>(block);
}

/// Adds what zero points change by not being in the middle.
template <int kRows>
HWY_INLINE void add_zero_points(Reals (&totals)[kRows][kRoundedVectors], const BlockPanel& panel,
                                const std::byte* const (&rows)[kRows]) {
  const Reals middle = hn::Set(kReal, 1 << (panel.bits - 1));
  const int64_t block_bytes = sizeof(BlockSummary) + panel.block_length;
  for (int64_t block = 0, start = 0; block < panel.block_count; ++block, start += block_bytes) {
    HWY_UNROLL(2)
    for (int vector = 0; vector < kRoundedVectors; ++vector) {
      const int64_t place = (block * kRoundedWidth) + (vector * kLanes);
      const Reals shift =
          hn::Mul(hn::Sub(middle, load_zeros(panel, place)), load_scales(panel, place));
      HWY_UNROLL(8)
      for (int row = 0; row < kRows; ++row) {
        const Reals sum = hn::Set(kReal, summary_at(rows[row] + start).sum);
        totals[row][vector] = hn::MulAdd(shift, sum, totals[row][vector]);
      }
    }
  }
}

/// For activations that are rounded to bytes. The sum within a block is exact.
template <Dot kDot, int kBits, int kRows>
void rounded_tile(const BlockPanel& panel, int64_t first) {
  const std::byte* rows[kRows];
  Reals totals[kRows][kRoundedVectors];
  find_rows(panel, first, rows);
  clear_tile(kReal, totals);
  if (panel.zeros != nullptr) {
    add_zero_points(totals, panel, rows);
  }

  const std::byte* weights = panel.weights;
  const int64_t block_bytes = sizeof(BlockSummary) + panel.block_length;
  for (int64_t block = 0, start = 0; block < panel.block_count; ++block, start += block_bytes) {
    Words sums[kRows][kRoundedVectors];
    HWY_UNROLL(8)
    for (int row = 0; row < kRows; ++row) {
      sums[row][0] = sums[row][1] = hn::Set(kWhole, summary_at(rows[row] + start).offset);
    }
    add_block<kDot, kBits>(sums, weights, rows, start + sizeof(BlockSummary), start + block_bytes);

    HWY_UNROLL(2)
    for (int vector = 0; vector < kRoundedVectors; ++vector) {
      const int64_t place = (block * kRoundedWidth) + (vector * kLanes);
      const Reals scales = load_scales(panel, place);
      HWY_UNROLL(8)
      for (int row = 0; row < kRows; ++row) {
        const Reals scale = hn::Mul(scales, hn::Set(kReal, summary_at(rows[row] + start).scale));
        totals[row][vector] =
            hn::MulAdd(hn::ConvertTo(kReal, sums[row][vector]), scale, totals[row][vector]);
      }
    }
  }
  write_totals(panel, totals, first);
}

template <Dot kNarrow, Dot kWide>
void multiply_rounded_blocks(const BlockPanel& panel) {
  if (panel.bits == 2) {
    for_each_tile(panel, rounded_tile<kNarrow, 2, kTileRows>, rounded_tile<kNarrow, 2, 1>);
  } else if (panel.bits == 4) {
    for_each_tile(panel, rounded_tile<kNarrow, 4, kTileRows>, rounded_tile<kNarrow, 4, 1>);
  } else {
    for_each_tile(panel, rounded_tile<kWide, 8, kTileRows>, rounded_tile<kWide, 8, 1>);
  }
}

/// Each lane's entry in a table of 16.
HWY_INLINE Reals look_up(const float* levels, Words fields) {
#if HWY_TARGET == HWY_AVX3
  return hn::TableLookupLanes(hn::LoadU(kReal, levels), hn::IndicesFromVec(kReal, fields));
#elif HWY_TARGET == HWY_AVX2
  return hn::TwoTablesLookupLanes(kReal, hn::LoadU(kReal, levels),
                                  hn::LoadU(kReal, levels + kLanes),
                                  hn::IndicesFromVec(kReal, fields));
#else
  return hn::GatherIndex(kReal, levels, fields);
#endif
}

/// For activations that stay floats.
template <bool kHasLevels, int kRows>
void float_tile(const BlockPanel& panel, int64_t first) {
  const std::byte* rows[kRows];
  Reals totals[kRows][kTileVectors];
  find_rows(panel, first, rows);
  clear_tile(kReal, totals);

  const Words mask = hn::Set(kWhole, (1 << panel.bits) - 1);
  const std::byte* weights = panel.weights;
  for (int64_t block = 0, level = 0; block < panel.block_count; ++block) {
    Reals scales[kTileVectors];
    Reals zeros[kTileVectors];
    for (int vector = 0; vector < kTileVectors; ++vector) {
      scales[vector] = load_scales(panel, (block * kPanelWidth) + (vector * kLanes));
      zeros[vector] = load_zeros(panel, (block * kPanelWidth) + (vector * kLanes));
    }

    for (const int64_t end = level + panel.block_length; level < end; weights += kStepBytes) {
      for (int shift = 0; shift < 32; shift += panel.bits, ++level) {
        HWY_UNROLL(4)
        for (int vector = 0; vector < kTileVectors; ++vector) {
          const Words field = hn::And(hn::ShiftRightSame(load_words(weights, vector), shift), mask);
          const Reals steps = kHasLevels ? look_up(panel.levels, field)
                                         : hn::Sub(hn::ConvertTo(kReal, field), zeros[vector]);
          const Reals weight = hn::Mul(steps, scales[vector]);
          HWY_UNROLL(8)
          for (int row = 0; row < kRows; ++row) {
            const Reals x = hn::Set(kReal, reinterpret_cast<const float*>(rows[row])[level]);
            totals[row][vector] = hn::MulAdd(x, weight, totals[row][vector]);
          }
        }
      }
    }
  }
  write_totals(panel, totals, first);
}

inline void multiply_float_blocks(const BlockPanel& panel) {
  if (panel.levels != nullptr) {
    for_each_tile(panel, float_tile<true, kTileRows>, float_tile<true, 1>);
  } else {
    for_each_tile(panel, float_tile<false, kTileRows>, float_tile<false, 1>);
  }
}

}  // namespace tenon::quant::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
