#include "activation_simd.hpp"

#include <algorithm>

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

/// Down to here no sigmoid is subnormal, and the plain quotient is as exact in half the time.
constexpr float kSigmoidReach = 87;

/// Writes the sigmoids of a batch, each times `factor(x)`.
template <typename Factor>
HWY_INLINE void take_sigmoids(float* batch, const Factor& factor) {
  const auto at = [&](int index) HWY_ATTR { return hn::LoadU(kTag, batch + (index * kLanes)); };
  const auto is_far = [](Vector x) HWY_ATTR { return hn::Lt(x, hn::Set(kTag, -kSigmoidReach)); };
  const auto quotient = [&](Vector x) HWY_ATTR {
    const Vector exponent = math::at_least(kTag, hn::Neg(x), -kSigmoidReach);
    return hn::Div(factor(x),
                   hn::Add(math::detail::bounded_expm1(kTag, exponent), hn::Set(kTag, 2.0F)));
  };

  auto any_is_far = is_far(at(0));
  unrolled<kBatchVectors>([&](int index)
                              HWY_ATTR { any_is_far = hn::Or(any_is_far, is_far(at(index))); });
  if (HWY_LIKELY(hn::AllFalse(kTag, any_is_far))) {
    unrolled<kBatchVectors>([&](int index) HWY_ATTR {
      hn::StoreU(quotient(at(index)), kTag, batch + (index * kLanes));
    });
    return;
  }

  for (int index = 0; index < kBatchVectors; ++index) {
    const Vector x = at(index);
    const Vector far = hn::Mul(factor(x), math::sigmoid(kTag, x));
    hn::StoreU(hn::IfThenElse(is_far(x), far, quotient(x)), kTag, batch + (index * kLanes));
  }
}

bool is_long(const Step& step) {
  return step.kind >= Step::Kind::sigmoid && step.kind <= Step::Kind::gelu;
}

/// These steps need the registers themselves, and so work in memory.
HWY_NOINLINE HWY_FLATTEN void take_long_step(const Step step, float* batch) {
  if (step.kind == Step::Kind::sigmoid) {
    take_sigmoids(batch, [](Vector) HWY_ATTR { return hn::Set(kTag, 1.0F); });
  } else if (step.kind == Step::Kind::swish) {
    take_sigmoids(batch, [](Vector x) HWY_ATTR { return x; });
  } else {
    for (float* place = batch; place < batch + kBatchLength; place += kLanes) {
      const Vector x = hn::LoadU(kTag, place);
      const Vector y = step.kind == Step::Kind::tanh ? math::tanh(kTag, x) : math::gelu(kTag, x);
      const bool is_strict = step.kind == Step::Kind::gelu && step.first != 0;
      hn::StoreU(is_strict ? math::strictly(kTag, x, y) : y, kTag, place);
    }
  }
}

HWY_INLINE void load_batch(const float* batch, Vector (&values)[kBatchVectors]) {
  unrolled<kBatchVectors>(
      [&](int index) HWY_ATTR { values[index] = hn::LoadU(kTag, batch + (index * kLanes)); });
}

HWY_INLINE void store_batch(const Vector (&values)[kBatchVectors], float* batch) {
  unrolled<kBatchVectors>(
      [&](int index) HWY_ATTR { hn::StoreU(values[index], kTag, batch + (index * kLanes)); });
}

/// What is kept aside lies in the batch's own memory, which leaves the registers to the values.
HWY_INLINE void take_step(const Step step, Vector (&values)[kBatchVectors], float* batch) {
  const auto each = [&](const auto& function) HWY_ATTR {
    unrolled<kBatchVectors>([&](int index) HWY_ATTR {
      values[index] = function(values[index], batch + (index * kLanes));
    });
  };

  const Vector number = hn::Set(kTag, step.first);
  switch (step.kind) {
    case Step::Kind::add:
      return each([&](Vector x, float*) HWY_ATTR { return hn::Add(x, number); });
    case Step::Kind::multiply:
      return each([&](Vector x, float*) HWY_ATTR { return hn::Mul(x, number); });
    case Step::Kind::divide:
      return each([&](Vector x, float*) HWY_ATTR { return hn::Div(x, number); });
    case Step::Kind::clip:
      return each([&](Vector x, float*) HWY_ATTR {
        return math::at_most(kTag, math::at_least(kTag, x, step.first), step.second);
      });
    case Step::Kind::sigmoid:
    case Step::Kind::swish:
    case Step::Kind::tanh:
    case Step::Kind::gelu: {
      HWY_ALIGN float copy[kBatchLength];
      store_batch(values, copy);
      take_long_step(step, copy);
      return load_batch(copy, values);
    }
    case Step::Kind::keep:
      return store_batch(values, batch);
    case Step::Kind::swap:
      return each([](Vector x, float* kept) HWY_ATTR {
        const Vector other = hn::LoadU(kTag, kept);
        hn::StoreU(x, kTag, kept);
        return other;
      });
    case Step::Kind::times_kept:
      return each([](Vector x, float* kept) HWY_ATTR { return hn::Mul(x, hn::LoadU(kTag, kept)); });
    case Step::Kind::rectify:
      return each([](Vector x, float* kept) HWY_ATTR {
        const Vector other = hn::LoadU(kTag, kept);
        return hn::IfThenElse(hn::Gt(other, hn::Zero(kTag)), other, x);
      });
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
    if (steps.size() == 1 && is_long(steps.front())) {
      take_long_step(steps.front(), first);
      continue;
    }

    Vector values[kBatchVectors];
    load_batch(first, values);
    for (const Step& step : steps) {
      take_step(step, values, first);
    }
    store_batch(values, first);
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
