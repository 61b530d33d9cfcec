#include "max_pool_simd.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "pool/max_pool_simd.cpp"
#include <hwy/foreach_target.h>  // IWYU pragma: keep
#include <hwy/highway.h>

#include "vector_loop-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::nn::HWY_NAMESPACE {
namespace {

void keep_greater(float* best, const float* items, int64_t count) {
  for_each_vector(count, [&](auto part) HWY_ATTR {
    const Vector old = part.load(best);
    const Vector item = part.load(items);
    part.store(hn::IfThenElse(hn::Or(hn::Gt(item, old), hn::IsNaN(item)), item, old), best);
  });
}

}  // namespace
}  // namespace tenon::nn::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::nn {

HWY_EXPORT(keep_greater);

void keep_greater(float* best, const float* items, int64_t count) {
  HWY_DYNAMIC_DISPATCH(keep_greater)(best, items, count);
}

}  // namespace tenon::nn
#endif
