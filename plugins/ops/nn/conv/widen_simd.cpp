#include "widen_simd.hpp"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "conv/widen_simd.cpp"
#include <hwy/foreach_target.h>  // IWYU pragma: keep
#include <hwy/highway.h>

#include "simd/halves-inl.hpp"
#include "vector_loop-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::nn::HWY_NAMESPACE {
namespace {

template <typename Half>
void widen_all(const Half* from, int64_t count, float* to) {
  const int64_t whole = count / kLanes * kLanes;
  for (int64_t start = 0; start < whole; start += kLanes) {
    hn::StoreU(simd::HWY_NAMESPACE::load_widened(kTag, from + start), kTag, to + start);
  }
  std::copy(from + whole, from + count, to + whole);
}

void widen_weights(sdk::DType half, const void* from, int64_t count, float* to) {
  if (half == sdk::DType::float16) {
    widen_all(static_cast<const sdk::Float16*>(from), count, to);
  } else {
    widen_all(static_cast<const sdk::BFloat16*>(from), count, to);
  }
}

}  // namespace
}  // namespace tenon::nn::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::nn {

HWY_EXPORT(widen_weights);

void widen_weights(sdk::DType half, const void* from, int64_t count, float* to) {
  HWY_DYNAMIC_DISPATCH(widen_weights)(half, from, count, to);
}

}  // namespace tenon::nn
#endif
