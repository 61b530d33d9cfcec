#include "layer_norm_simd.hpp"

#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "norm/layer_norm_simd.cpp"
#include <hwy/foreach_target.h>  // IWYU pragma: keep
#include <hwy/highway.h>

#include "vector_loop-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::nn::HWY_NAMESPACE {
namespace {

/// The means of the differences from a pivot, and of their squares.
struct Differences {
  double mean = 0;
  double mean_square = 0;
};

/// Two sums of each kind run side by side, as each addition has to wait.
HWY_INLINE void add_differences(const float* x, int64_t length, Vector pivot, Differences& totals) {
  Vector sums[2] = {hn::Zero(kTag), hn::Zero(kTag)};
  Vector squares[2] = {hn::Zero(kTag), hn::Zero(kTag)};
  const auto add = [&](int chain, Vector difference) HWY_ATTR {
    sums[chain] = hn::Add(sums[chain], difference);
    squares[chain] = hn::MulAdd(difference, difference, squares[chain]);
  };

  int64_t done = 0;
  for (; done + (2 * kLanes) <= length; done += 2 * kLanes) {
    add(0, hn::Sub(hn::LoadU(kTag, x + done), pivot));
    add(1, hn::Sub(hn::LoadU(kTag, x + done + kLanes), pivot));
  }
  for_each_vector(length - done, [&](auto part) HWY_ATTR {
    add(0, part.zero_beyond(hn::Sub(part.load(x + done), pivot)));
  });

  totals.mean += hn::ReduceSum(kTag, hn::Add(sums[0], sums[1]));
  totals.mean_square += hn::ReduceSum(kTag, hn::Add(squares[0], squares[1]));
}

HWY_INLINE Differences differences_from(const NormGroup<float>& group, float pivot) {
  Differences totals;
  for (int64_t row = 0; row < group.rows; ++row) {
    for_each_block(group.length, [&](int64_t start, int64_t length) HWY_ATTR {
      add_differences(group.x + (row * group.pitch) + start, length, hn::Set(kTag, pivot), totals);
    });
  }
  const double share = 1 / static_cast<double>(group.rows * group.length);
  return {.mean = group.centered ? totals.mean * share : 0,
          .mean_square = totals.mean_square * share};
}

HWY_INLINE void write_group(const NormGroup<float>& group, float pivot, float rest, float factor) {
  for (int64_t row = 0; row < group.rows; ++row) {
    const float* x = group.x + (row * group.pitch);
    float* y = group.y + (row * group.pitch);
    for_each_vector(group.length, [&](auto part) HWY_ATTR {
      const Vector scale = group.scale == nullptr ? hn::Set(kTag, 1.0F) : part.load(group.scale);
      const Vector bias = group.bias == nullptr ? hn::Zero(kTag) : part.load(group.bias);
      const Vector deviation =
          hn::Sub(hn::Sub(part.load(x), hn::Set(kTag, pivot)), hn::Set(kTag, rest));
      part.store(hn::MulAdd(hn::Mul(deviation, hn::Set(kTag, factor)), scale, bias), y);
    });
  }
}

/// One pass gives the variance as a difference, which keeps its digits if the pivot lies within a
/// deviation of the mean. Zero mostly does. Otherwise the pivot moves to the mean that was found.
Moments normalize_floats(const NormGroup<float>& given) {
  constexpr int kMostPasses = 3;
  constexpr double kLeastSafeVariance = 1e-30;

  const NormGroup<float> group = given;
  float pivot = 0;
  for (int pass = 0; pass < kMostPasses; ++pass) {
    const auto [rest, mean_square] = differences_from(group, pivot);
    const double variance = mean_square - (rest * rest);
    if (rest * rest > variance) {
      pivot = static_cast<float>(pivot + rest);
      continue;
    }

    const double padded = variance + group.epsilon;
    if (!std::isfinite(padded) || padded < kLeastSafeVariance) {
      break;
    }
    const double factor = 1 / std::sqrt(padded);
    write_group(group, pivot, static_cast<float>(rest), static_cast<float>(factor));
    return {.mean = pivot + rest, .variance = variance, .inverse_deviation = factor};
  }
  return normalize_precisely(given);
}

}  // namespace
}  // namespace tenon::nn::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::nn {

HWY_EXPORT(normalize_floats);

Moments normalize(const NormGroup<float>& group) {
  return HWY_DYNAMIC_DISPATCH(normalize_floats)(group);
}

}  // namespace tenon::nn
#endif
