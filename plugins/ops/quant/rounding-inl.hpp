// Conversions between floats and bytes.
#if defined(TENON_QUANT_ROUNDING_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_QUANT_ROUNDING_INL
#undef TENON_QUANT_ROUNDING_INL
#else
#define TENON_QUANT_ROUNDING_INL
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <cstring>
#include <new>

#include "tile-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::quant::HWY_NAMESPACE {

/// Rounds to even, adds a zero point and saturates. NaN gives 0.
HWY_INLINE auto round_to_bytes(Reals steps, Reals zero, bool is_signed) {
  const Reals low = hn::Set(kReal, is_signed ? INT8_MIN : 0);
  const Reals high = hn::Set(kReal, is_signed ? INT8_MAX : UINT8_MAX);
  const Reals bounded = hn::Clamp(hn::Add(hn::Round(steps), zero), low, high);
  const Words whole = hn::ConvertInRangeTo(kWhole, hn::IfThenZeroElse(hn::IsNaN(steps), bounded));
  return hn::TruncateTo(kBytePerLane, hn::BitCast(hn::ScalableTag<uint32_t>(), whole));
}

HWY_INLINE Words load_widened(const uint8_t* bytes, int64_t count, bool is_signed) {
  const auto narrow = load_first(kBytePerLane, bytes, count);
  const hn::RebindToSigned<decltype(kBytePerLane)> with_sign;
  return is_signed ? hn::PromoteTo(kWhole, hn::BitCast(with_sign, narrow))
                   : hn::PromoteTo(kWhole, narrow);
}

inline void quantize_bytes(const TenonBlock* block) {
  const auto* x = static_cast<const float*>(block->inputs[0]);
  const auto* scales = static_cast<const float*>(block->inputs[1]);
  const auto* zeros = static_cast<const uint8_t*>(block->inputs[2]);
  auto* y = static_cast<uint8_t*>(block->output);
  const bool is_signed = block->output_dtype == TENON_INT8;

  for (int64_t index = 0, left = block->count; left > 0; index += kLanes, left -= kLanes) {
    const Reals steps =
        hn::Div(load_first(kReal, x + index, left), load_first(kReal, scales + index, left));
    const Reals zero = hn::ConvertTo(kReal, load_widened(zeros + index, left, is_signed));
    store_first(round_to_bytes(steps, zero, is_signed), kBytePerLane, y + index, left);
  }
}

inline void dequantize_bytes(const TenonBlock* block) {
  const auto* x = static_cast<const uint8_t*>(block->inputs[0]);
  const auto* scales = static_cast<const float*>(block->inputs[1]);
  const auto* zeros = static_cast<const uint8_t*>(block->inputs[2]);
  auto* y = static_cast<float*>(block->output);
  const bool is_signed = block->input_dtypes[0] == TENON_INT8;

  for (int64_t index = 0, left = block->count; left > 0; index += kLanes, left -= kLanes) {
    const Words steps = hn::Sub(load_widened(x + index, left, is_signed),
                                load_widened(zeros + index, left, is_signed));
    const Reals scale = load_first(kReal, scales + index, left);
    store_first(hn::Mul(hn::ConvertTo(kReal, steps), scale), kReal, y + index, left);
  }
}

inline void quantize_uniformly(const float* x, int64_t count, float scale, float zero, uint8_t* y) {
  for (int64_t index = 0, left = count; left > 0; index += kLanes, left -= kLanes) {
    const Reals steps = hn::Div(load_first(kReal, x + index, left), hn::Set(kReal, scale));
    store_first(round_to_bytes(steps, hn::Set(kReal, zero), false), kBytePerLane, y + index, left);
  }
}

HWY_INLINE Reals load_dequantized(const uint8_t* bytes, int64_t count, const ByteScale& scale) {
  const Reals steps = hn::ConvertTo(kReal, load_widened(bytes, count, scale.is_signed));
  return hn::Mul(hn::Sub(steps, hn::Set(kReal, scale.zero)), hn::Set(kReal, scale.scale));
}

inline void add_bytes(const ByteSum& given) {
  // The stores cannot change a copy, which thus stays in registers.
  const ByteSum sum = given;
  const Reals zero = hn::Set(kReal, sum.sum_scale.zero);
  for (int64_t index = 0, left = sum.count; left > 0; index += kLanes, left -= kLanes) {
    const Reals total = hn::Add(load_dequantized(sum.left + index, left, sum.left_scale),
                                load_dequantized(sum.right + index, left, sum.right_scale));
    const Reals steps = hn::Div(total, hn::Set(kReal, sum.sum_scale.scale));
    store_first(round_to_bytes(steps, zero, sum.sum_scale.is_signed), kBytePerLane,
                sum.sums + index, left);
  }
}

/// Compares bits as integers, by which a NaN is greater than any number of its sign.
inline Range find_range(const float* x, int64_t count) {
  const Words sign = hn::Set(kWhole, INT32_MIN);
  Words positive = hn::Zero(kWhole);
  Words negative = hn::Zero(kWhole);
  for (int64_t index = 0; index < count; index += kLanes) {
    const Words bits = hn::BitCast(kWhole, load_first(kReal, x + index, count - index));
    positive = hn::Max(positive, bits);
    negative = hn::Max(negative, hn::Xor(bits, sign));
  }

  const float lowest = -hwy::BitCastScalar<float>(hn::ReduceMax(kWhole, negative));
  const auto highest = hwy::BitCastScalar<float>(hn::ReduceMax(kWhole, positive));
  return {.lowest = hwy::ScalarIsNaN(highest) ? highest : lowest,
          .highest = hwy::ScalarIsNaN(lowest) ? lowest : highest};
}

/// Puts bytes in the order in which the fields of weights meet them: first those for the lowest
/// field of a word's four bytes, then those for the next.
inline void order_by_field(int8_t* bytes, int64_t count, int bits) {
  static constexpr int8_t kNibbles[] = {0, 2, 4, 6, 1, 3, 5, 7, 8, 10, 12, 14, 9, 11, 13, 15};
  static constexpr int8_t kPairs[] = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};

  const hn::FixedTag<int8_t, kBlockMultiple> tag;
  const auto order = hn::LoadU(tag, bits == 4 ? kNibbles : kPairs);
  for (int64_t index = 0; index < count; index += kBlockMultiple) {
    hn::StoreU(hn::TableLookupBytes(hn::LoadU(tag, bytes + index), order), tag, bytes + index);
  }
}

/// The largest magnitude, which is NaN if any number is.
HWY_INLINE float find_peak(const float* x, int64_t count) {
  Words largest = hn::Zero(kWhole);
  for (int64_t index = 0; index < count; index += kLanes) {
    const Reals magnitudes = hn::Abs(load_first(kReal, x + index, count - index));
    largest = hn::Max(largest, hn::BitCast(kWhole, magnitudes));
  }
  return hwy::BitCastScalar<float>(hn::ReduceMax(kWhole, largest));
}

/// Multiplies by a reciprocal, as ONNX Runtime does: a division would round some ties the other
/// way.
inline void round_blocks(const BlockRow& given) {
  const BlockRow row = given;
  const hn::RebindToSigned<decltype(kBytePerLane)> narrow;
  const int64_t block_bytes = sizeof(BlockSummary) + row.block_length;

  std::byte* target = row.rounded;
  for (int64_t first = 0; first < row.length; first += row.block_size, target += block_bytes) {
    const float* x = row.x + first;
    const int64_t count = std::min(row.block_size, row.length - first);
    const float peak = find_peak(x, count);
    const float lift = peak < kTinyPeak ? 1 / kTinyPeak : 1;
    const Reals factor = hn::Set(kReal, peak == 0 ? 0 : INT8_MAX / (peak * lift));

    auto* rounded = reinterpret_cast<int8_t*>(target + sizeof(BlockSummary));
    Words sums = hn::Zero(kWhole);
    for (int64_t index = 0; index < row.block_length; index += kLanes) {
      const Reals part =
          index < count ? load_first(kReal, x + index, count - index) : hn::Zero(kReal);
      const Reals steps = hn::Mul(hn::Mul(part, hn::Set(kReal, lift)), factor);
      const auto bytes = hn::DemoteTo(narrow, hn::ConvertInRangeTo(kWhole, hn::Round(steps)));
      hn::StoreU(bytes, narrow, rounded + index);
      sums = hn::Add(sums, hn::PromoteTo(kWhole, bytes));
    }

    const float scale = peak / INT8_MAX;
    const int32_t sum = hn::ReduceSum(kWhole, sums);
    new (target)
        BlockSummary{.scale = scale, .offset = -sum * (1 << (row.bits - 1)), .sum = scale * sum};
  }

  for (std::byte* block = row.rounded; block < target && row.bits < 8; block += block_bytes) {
    order_by_field(reinterpret_cast<int8_t*>(block + sizeof(BlockSummary)), row.block_length,
                   row.bits);
  }
}

}  // namespace tenon::quant::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
