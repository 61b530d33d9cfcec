#include "layer_norm_simd.hpp"

#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "layer_norm_simd.cpp"
#include <hwy/foreach_target.h>  // IWYU pragma: keep
#include <hwy/highway.h>

#include "vector_loop-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::nn::HWY_NAMESPACE {
namespace {

/// The mean of `term(x)` over a row. Four sums run side by side, as each addition has to wait.
template <typename Term>
HWY_INLINE float row_mean(const float* x, int64_t length, const Term& term) {
  Vector first = hn::Zero(kTag);
  Vector second = first;
  Vector third = first;
  Vector fourth = first;
  int64_t done = 0;
  for (; done + (4 * kLanes) <= length; done += 4 * kLanes) {
    first = hn::Add(first, term(hn::LoadU(kTag, x + done)));
    second = hn::Add(second, term(hn::LoadU(kTag, x + done + kLanes)));
    third = hn::Add(third, term(hn::LoadU(kTag, x + done + (2 * kLanes))));
    fourth = hn::Add(fourth, term(hn::LoadU(kTag, x + done + (3 * kLanes))));
  }
  for_each_vector(length - done, [&](auto part) HWY_ATTR {
    first = hn::Add(first, part.zero_beyond(term(part.load(x + done))));
  });

  const Vector sums = hn::Add(hn::Add(first, second), hn::Add(third, fourth));
  return hn::ReduceSum(kTag, sums) / static_cast<float>(length);
}

void normalize_rows(const LayerNormRows<float>& given) {
  const LayerNormRows<float> rows = given;
  for (int64_t row = 0; row < rows.rows; ++row) {
    const float* x = rows.x + (row * rows.length);
    float* y = rows.y + (row * rows.length);

    const Vector mean =
        hn::Set(kTag, row_mean(x, rows.length, [](Vector item) HWY_ATTR { return item; }));
    const float variance = row_mean(x, rows.length, [&](Vector item) HWY_ATTR {
      return hn::Mul(hn::Sub(item, mean), hn::Sub(item, mean));
    });

    const Vector factor = hn::Set(kTag, 1 / std::sqrt(variance + rows.epsilon));
    for_each_vector(rows.length, [&](auto part) HWY_ATTR {
      const Vector scale = rows.scale == nullptr ? hn::Set(kTag, 1.0F) : part.load(rows.scale);
      const Vector bias = rows.bias == nullptr ? hn::Zero(kTag) : part.load(rows.bias);
      part.store(hn::MulAdd(hn::Mul(hn::Sub(part.load(x), mean), factor), scale, bias), y);
    });
  }
}

}  // namespace
}  // namespace tenon::nn::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::nn {

HWY_EXPORT(normalize_rows);

void normalize_rows(const LayerNormRows<float>& rows) {
  HWY_DYNAMIC_DISPATCH(normalize_rows)(rows);
}

}  // namespace tenon::nn
#endif
