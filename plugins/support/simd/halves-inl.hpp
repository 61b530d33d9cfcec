// Loads and stores vectors of float that memory may hold in 16 bits. They round as the SDK's
// scalar types do. It is compiled once per instruction set, like math-inl.hpp.
#if defined(TENON_SIMD_HALVES_INL_HPP) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_SIMD_HALVES_INL_HPP
#undef TENON_SIMD_HALVES_INL_HPP
#else
#define TENON_SIMD_HALVES_INL_HPP
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <cstdint>
#include <tenon/sdk/half.hpp>

HWY_BEFORE_NAMESPACE();
namespace tenon::simd::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// Whether the processor converts float16 itself. Highway's stand-in loses infinities and NaN.
inline constexpr bool kConvertsFloat16 = HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2;

template <typename Tag>
HWY_INLINE hn::Vec<Tag> load_widened(Tag tag, const float* from) {
  return hn::LoadU(tag, from);
}

template <typename Tag>
HWY_INLINE hn::Vec<Tag> load_widened(Tag tag, const sdk::Float16* from) {
  if constexpr (kConvertsFloat16) {
    const auto bits = hn::LoadU(hn::Rebind<uint16_t, Tag>(), &from->bits);
    return hn::PromoteTo(tag, hn::BitCast(hn::Rebind<hwy::float16_t, Tag>(), bits));
  } else {
    float lanes[hn::MaxLanes(Tag())];
    std::copy_n(from, hn::Lanes(tag), lanes);
    return hn::LoadU(tag, lanes);
  }
}

template <typename Tag>
HWY_INLINE hn::Vec<Tag> load_widened(Tag tag, const sdk::BFloat16* from) {
  const auto bits = hn::LoadU(hn::Rebind<uint16_t, Tag>(), &from->bits);
  return hn::BitCast(tag, hn::ShiftLeft<16>(hn::PromoteTo(hn::RebindToUnsigned<Tag>(), bits)));
}

template <typename Tag>
HWY_INLINE void store_narrowed(Tag tag, hn::Vec<Tag> x, sdk::Float16* to) {
  if constexpr (kConvertsFloat16) {
    const hn::Rebind<uint16_t, Tag> shorts;
    const auto halves = hn::DemoteTo(hn::Rebind<hwy::float16_t, Tag>(), x);
    hn::StoreU(hn::BitCast(shorts, halves), shorts, &to->bits);
  } else {
    float lanes[hn::MaxLanes(Tag())];
    hn::StoreU(x, tag, lanes);
    std::transform(lanes, lanes + hn::Lanes(tag), to, sdk::to_element<sdk::Float16, float>);
  }
}

template <typename Tag>
HWY_INLINE void store_narrowed(Tag /*tag*/, hn::Vec<Tag> x, sdk::BFloat16* to) {
  constexpr uint32_t kJustBelowHalf = 0x7FFF;
  constexpr uint32_t kQuietBit = 0x400000;
  const hn::RebindToUnsigned<Tag> words;
  const hn::Rebind<uint16_t, Tag> shorts;

  const auto bits = hn::BitCast(words, x);
  const auto is_odd = hn::And(hn::ShiftRight<16>(bits), hn::Set(words, 1));
  const auto rounded =
      hn::IfThenElse(hn::RebindMask(words, hn::IsNaN(x)), hn::Or(bits, hn::Set(words, kQuietBit)),
                     hn::Add(bits, hn::Add(is_odd, hn::Set(words, kJustBelowHalf))));
  hn::StoreU(hn::TruncateTo(shorts, hn::ShiftRight<16>(rounded)), shorts, &to->bits);
}

}  // namespace tenon::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
