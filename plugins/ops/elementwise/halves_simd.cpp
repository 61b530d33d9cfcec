#include "halves.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "halves_simd.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "simd/halves-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::elementwise::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
namespace halves = simd::HWY_NAMESPACE;

/// Calls `step(tag, index)` for whole vectors, and then for single lanes.
template <typename Step>
HWY_INLINE void for_each_vector(int64_t count, const Step& step) {
  const hn::ScalableTag<float> whole;
  const auto lanes = static_cast<int64_t>(hn::Lanes(whole));

  int64_t index = 0;
  for (; index + lanes <= count; index += lanes) {
    step(whole, index);
  }
  for (; index < count; ++index) {
    step(hn::CappedTag<float, 1>(), index);
  }
}

template <typename Half>
void widen_from(const void* from, float* to, int64_t count) {
  for_each_vector(count, [=](auto tag, int64_t index) HWY_ATTR {
    hn::StoreU(halves::load_widened(tag, static_cast<const Half*>(from) + index), tag, to + index);
  });
}

template <typename Half>
void narrow_to(const float* from, void* to, int64_t count) {
  for_each_vector(count, [=](auto tag, int64_t index) HWY_ATTR {
    halves::store_narrowed(tag, hn::LoadU(tag, from + index), static_cast<Half*>(to) + index);
  });
}

void widen(sdk::DType half, const void* from, float* to, int64_t count) {
  (half == sdk::DType::float16 ? widen_from<sdk::Float16> : widen_from<sdk::BFloat16>)(from, to,
                                                                                       count);
}

void narrow(sdk::DType half, const float* from, void* to, int64_t count) {
  (half == sdk::DType::float16 ? narrow_to<sdk::Float16> : narrow_to<sdk::BFloat16>)(from, to,
                                                                                     count);
}

}  // namespace
}  // namespace tenon::elementwise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::elementwise {

HWY_EXPORT(widen);
HWY_EXPORT(narrow);

void widen(sdk::DType half, const void* from, float* to, int64_t count) {
  HWY_DYNAMIC_DISPATCH(widen)(half, from, to, count);
}

void narrow(sdk::DType half, const float* from, void* to, int64_t count) {
  HWY_DYNAMIC_DISPATCH(narrow)(half, from, to, count);
}

}  // namespace tenon::elementwise
#endif
