// What the products share: the size of a tile, and the sum of four products of bytes.
#if defined(TENON_QUANT_TILE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_QUANT_TILE_INL
#undef TENON_QUANT_TILE_INL
#else
#define TENON_QUANT_TILE_INL
#endif

#include <hwy/cache_control.h>
#include <hwy/highway.h>

#include <algorithm>
#include <cstring>

#include "routines.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::quant::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

inline constexpr hn::ScalableTag<float> kReal;
inline constexpr hn::ScalableTag<int32_t> kWhole;
inline constexpr hn::ScalableTag<int16_t> kHalfWord;
inline constexpr hn::ScalableTag<uint8_t> kUnsignedByte;
inline constexpr hn::ScalableTag<int8_t> kSignedByte;

/// As many bytes as a vector has words.
inline constexpr hn::Rebind<uint8_t, decltype(kWhole)> kBytePerLane;

using Reals = hn::Vec<decltype(kReal)>;
using Words = hn::Vec<decltype(kWhole)>;

// A tile's sums, its weights and one word of a row fit in the registers.
inline constexpr int64_t kLanes = hn::MaxLanes(kWhole);
inline constexpr int kTileVectors = kLanes == 16 ? 4 : 2;
inline constexpr int kTileRows = kLanes == 16 ? 6 : 4;
inline constexpr int64_t kPanelWidth = kTileVectors * kLanes;
inline constexpr int64_t kStepBytes = kPanelWidth * kWordBytes;

inline constexpr int64_t kLineBytes = 64;

/// Ways to multiply bytes. `narrow` saturates unless each two products fit in 16 bits. `paired` is
/// its first half, which leaves two sums of 16 bits in each lane.
enum class Dot { widening, narrow, paired, vnni };

HWY_INLINE Words join_pairs(Words pairs) {
  return hn::WidenMulPairwiseAdd(kWhole, hn::BitCast(kHalfWord, pairs), hn::Set(kHalfWord, 1));
}

/// Adds to each lane the products of its four unsigned bytes with its four signed ones.
template <Dot kDot>
HWY_INLINE Words add_products(Words sums, Words unsigned_words, Words signed_words) {
  const auto left = hn::BitCast(kUnsignedByte, unsigned_words);
  const auto right = hn::BitCast(kSignedByte, signed_words);

  // Highway has VNNI only in targets that need more than some processors with VNNI have.
  // NOLINTNEXTLINE(bugprone-branch-clone): the two instructions are encoded differently.
  if constexpr (kDot == Dot::vnni && kLanes == 16) {
    asm("vpdpbusd %2, %1, %0" : "+v"(sums.raw) : "v"(left.raw), "v"(right.raw));
    return sums;
  } else if constexpr (kDot == Dot::vnni) {
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums.raw) : "x"(left.raw), "x"(right.raw));
    return sums;
  } else if constexpr (kDot == Dot::narrow) {
    const auto pairs = hn::SatWidenMulPairwiseAdd(kHalfWord, left, right);
    return hn::Add(sums, join_pairs(hn::BitCast(kWhole, pairs)));
  } else if constexpr (kDot == Dot::paired) {
    const auto pairs = hn::SatWidenMulPairwiseAdd(kHalfWord, left, right);
    return hn::BitCast(kWhole, hn::Add(hn::BitCast(kHalfWord, sums), pairs));
  } else {
    return hn::SumOfMulQuadAccumulate(kWhole, left, right, sums);
  }
}

/// Holds sums in registers here. Otherwise GCC keeps a second copy of each for its use after a
/// loop, and regroups additions until they spill.
template <int kRows, int kVectors>
HWY_INLINE void pin_tile([[maybe_unused]] Words (&sums)[kRows][kVectors]) {
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
  HWY_UNROLL(32)
  for (int index = 0; index < kRows * kVectors; ++index) {
    asm volatile("" : "+v"(sums[index / kVectors][index % kVectors].raw));
  }
#endif
}

HWY_INLINE Words repeat_word(const void* bytes) {
  int32_t word = 0;
  std::memcpy(&word, bytes, sizeof(word));
  return hn::Set(kWhole, word);
}

/// One vector of a step of a panel.
HWY_INLINE Words load_words(const void* step, int vector) {
  const auto* bytes = static_cast<const uint8_t*>(step) + (vector * kLanes * kWordBytes);
  return hn::BitCast(kWhole, hn::LoadU(kUnsignedByte, bytes));
}

/// A tile of one row only waits for memory, so it asks for a step's weights well before their turn.
template <int kRows, int kVectors>
HWY_INLINE void prefetch_step(const void* step) {
  constexpr int64_t kAhead = 3072;
  if constexpr (kRows == 1) {
    HWY_UNROLL(4)
    for (int64_t byte = 0; byte < kVectors * kLanes * kWordBytes; byte += kLineBytes) {
      hwy::Prefetch(static_cast<const std::byte*>(step) + kAhead + byte);
    }
  }
}

/// Load and store the first `count` lanes, which may be more than there are.
template <typename Tag>
HWY_INLINE hn::Vec<Tag> load_first(Tag tag, const hn::TFromD<Tag>* source, int64_t count) {
  return count >= kLanes ? hn::LoadU(tag, source) : hn::LoadN(tag, source, count);
}

template <typename Tag>
HWY_INLINE void store_first(hn::Vec<Tag> vector, Tag tag, hn::TFromD<Tag>* target, int64_t count) {
  if (count >= kLanes) {
    hn::StoreU(vector, tag, target);
  } else {
    hn::StoreN(vector, tag, target, count);
  }
}

/// Covers a panel's rows with tiles of `kTileRows` and of one. A tile that overhangs the last row
/// computes that row again.
template <typename Panel>
void for_each_tile(const Panel& panel, void (*tall)(const Panel&, int64_t),
                   void (*single)(const Panel&, int64_t)) {
  int64_t row = 0;
  for (; panel.output.rows - row >= kTileRows / 2; row += kTileRows) {
    tall(panel, row);
  }
  for (; row < panel.output.rows; ++row) {
    single(panel, row);
  }
}

}  // namespace tenon::quant::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
