#include "activation_simd.hpp"

#include <algorithm>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "activation/activation_simd.cpp"
#include <hwy/foreach_target.h>  // IWYU pragma: keep
#include <hwy/highway.h>

#include "activation-inl.hpp"
#include "simd/math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::nn::HWY_NAMESPACE {
namespace {

namespace math = simd::HWY_NAMESPACE;

/// Unless a result is subnormal, the plain quotient is as exact, and takes half the time.
HWY_INLINE void take_sigmoids(Vector (&values)[kBatchVectors]) {
  constexpr float kReach = 87;
  auto is_far = hn::Lt(values[0], hn::Set(kTag, -kReach));
  unrolled<kBatchVectors>([&](int index) HWY_ATTR {
    is_far = hn::Or(is_far, hn::Lt(values[index], hn::Set(kTag, -kReach)));
  });

  const auto quotient = [](Vector x) HWY_ATTR {
    const Vector decay =
        math::detail::bounded_expm1(kTag, math::at_least(kTag, hn::Neg(x), -kReach));
    return hn::Div(hn::Set(kTag, 1.0F), hn::Add(decay, hn::Set(kTag, 2.0F)));
  };
  if (HWY_LIKELY(hn::AllFalse(kTag, is_far))) {
    unrolled<kBatchVectors>([&](int index) HWY_ATTR { values[index] = quotient(values[index]); });
    return;
  }
  unrolled<kBatchVectors>([&](int index) HWY_ATTR {
    const Vector x = values[index];
    values[index] =
        hn::IfThenElse(hn::Lt(x, hn::Set(kTag, -kReach)), math::sigmoid(kTag, x), quotient(x));
  });
}

HWY_INLINE void take_step(const Step step, Vector (&values)[kBatchVectors],
                          Vector (&kept)[kBatchVectors]) {
  const auto each = [&](const auto& function) HWY_ATTR {
    unrolled<kBatchVectors>([&](int index)
                                HWY_ATTR { values[index] = function(values[index], kept[index]); });
  };

  const Vector number = hn::Set(kTag, step.first);
  switch (step.kind) {
    case Step::Kind::add:
      return each([&](Vector x, Vector) HWY_ATTR { return hn::Add(x, number); });
    case Step::Kind::multiply:
      return each([&](Vector x, Vector) HWY_ATTR { return hn::Mul(x, number); });
    case Step::Kind::divide:
      return each([&](Vector x, Vector) HWY_ATTR { return hn::Div(x, number); });
    case Step::Kind::clip:
      return each([&](Vector x, Vector) HWY_ATTR {
        return math::at_most(kTag, math::at_least(kTag, x, step.first), step.second);
      });
    case Step::Kind::sigmoid:
      return take_sigmoids(values);
    case Step::Kind::tanh:
      return each([](Vector x, Vector) HWY_ATTR { return math::tanh(kTag, x); });
    case Step::Kind::gelu:
      return each([&](Vector x, Vector) HWY_ATTR {
        const Vector gelu = math::gelu(kTag, x);
        return step.first != 0 ? math::strictly(kTag, x, gelu) : gelu;
      });
    case Step::Kind::keep:
      return each([](Vector x, Vector& other) HWY_ATTR { return other = x; });
    case Step::Kind::swap:
      return each([](Vector x, Vector& other) HWY_ATTR { return std::exchange(other, x); });
    case Step::Kind::times_kept:
      return each([](Vector x, Vector other) HWY_ATTR { return hn::Mul(x, other); });
    case Step::Kind::rectify:
      return each([](Vector x, Vector other)
                      HWY_ATTR { return hn::IfThenElse(hn::Gt(other, hn::Zero(kTag)), other, x); });
  }
}

void activate(std::span<const Step> steps, float* elements, int64_t count) {
  const int64_t rest = count % kBatchLength;
  float* end = elements + count - rest;
  activate_batches(steps, elements, count - rest);
  if (rest > 0) {
    HWY_ALIGN float batch[kBatchLength] = {};
    std::copy_n(end, rest, batch);
    activate_batches(steps, batch, kBatchLength);
    std::copy_n(batch, rest, end);
  }
}

}  // namespace

HWY_FLATTEN void activate_batches(std::span<const Step> steps, float* first, int64_t count) {
  for (const float* end = first + count; first < end; first += kBatchLength) {
    Vector values[kBatchVectors];
    Vector kept[kBatchVectors];
    unrolled<kBatchVectors>([&](int index) HWY_ATTR {
      kept[index] = values[index] = hn::LoadU(kTag, first + (index * kLanes));
    });
    for (const Step& step : steps) {
      take_step(step, values, kept);
    }
    unrolled<kBatchVectors>(
        [&](int index) HWY_ATTR { hn::StoreU(values[index], kTag, first + (index * kLanes)); });
  }
}

}  // namespace tenon::nn::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::nn {

HWY_EXPORT(activate);

void activate(std::span<const Step> steps, float* elements, int64_t count) {
  if (!steps.empty()) {
    HWY_DYNAMIC_DISPATCH(activate)(steps, elements, count);
  }
}

}  // namespace tenon::nn
#endif
