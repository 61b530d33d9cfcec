#include "guard_simd.hpp"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "winograd/guard_simd.cpp"
#include <hwy/foreach_target.h>  // IWYU pragma: keep
#include <hwy/highway.h>

#include "vector_loop-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::nn::winograd::HWY_NAMESPACE {
namespace {

using namespace nn::HWY_NAMESPACE;

static_assert(kLanes <= Masses::kMargin);

// In trained networks on photographs and on speech, these ratios keep about a factor of 2 from
// their limits.

/// The most that a patch's heaviest pixel may outweigh a window's average one, counted alike.
constexpr float kMostPixelToAverage = 13.5F;

/// The same, with the pixel at its most and the window at its least.
constexpr float kMostPixelToLeastAverage = 432;

HWY_INLINE Vector magnitudes_at(const Panel& panel, int64_t tap, int64_t channel, int64_t filter) {
  return hn::Abs(hn::LoadU(kTag, panel.row(tap, channel) + filter));
}

void total_taps(const Panel panel, float* totals) {
  for (int64_t filter = 0; filter < panel.width; filter += kLanes) {
    Vector zeros = hn::Zero(kTag);
    for (int64_t tap = 0; tap < panel.taps; ++tap) {
      Vector total = hn::Zero(kTag);
      for (int64_t channel = 0; channel < panel.channels; ++channel) {
        const Vector magnitudes = magnitudes_at(panel, tap, channel, filter);
        const auto is_zero = hn::Eq(magnitudes, hn::Zero(kTag));
        total = hn::Add(total, magnitudes);
        zeros = hn::Add(zeros, hn::IfThenElseZero(is_zero, hn::Set(kTag, 1.0F)));
      }
      hn::StoreU(total, kTag, totals + (tap * panel.width) + filter);
    }
    hn::StoreU(zeros, kTag, totals + (panel.taps * panel.width) + filter);
  }
}

void bound_channels(const Panel panel, const float* scales, float* most, float* least) {
  for (int64_t filter = 0; filter < panel.width; filter += kLanes) {
    const Vector scale = hn::LoadU(kTag, scales + filter);
    const auto is_absent = hn::Eq(scale, hn::Zero(kTag));
    for (int64_t channel = 0; channel < panel.channels; ++channel) {
      Vector sum = hn::Zero(kTag);
      Vector largest = sum;
      for (int64_t tap = 0; tap < panel.taps; ++tap) {
        const Vector magnitudes = magnitudes_at(panel, tap, channel, filter);
        sum = hn::Add(sum, magnitudes);
        largest = hn::Max(largest, magnitudes);
      }

      // The largest tap may meet a zero, and so does not count towards the least.
      const Vector rest =
          hn::IfThenElse(is_absent, hn::Inf(kTag), hn::Mul(hn::Sub(sum, largest), scale));
      most[channel] = HWY_MAX(most[channel], hn::ReduceMax(kTag, hn::Mul(sum, scale)));
      least[channel] = HWY_MIN(least[channel], hn::ReduceMin(kTag, rest));
    }
  }
}

/// Gives each lane the fold of one vector's lanes. All are folded in the same order.
template <typename Join>
HWY_INLINE Vector fold_each(Vector (&vectors)[kLanes], const Join& join) {
  HWY_UNROLL(4)
  for (int64_t count = kLanes / 2; count > 0; count /= 2) {
    HWY_UNROLL(8)
    for (int64_t index = 0; index < count; ++index) {
      const Vector low = vectors[2 * index];
      const Vector high = vectors[(2 * index) + 1];
      vectors[index] = join(hn::ConcatEven(kTag, high, low), hn::ConcatOdd(kTag, high, low));
    }
  }
  return vectors[0];
}

HWY_FLATTEN void weigh_pixels(const float* x, int64_t pixels, const ChannelWeights weights,
                              Masses& masses, int64_t place) {
  for (int64_t first = 0; first < pixels; first += kLanes, place += kLanes) {
    Vector mosts[kLanes];
    Vector leasts[kLanes];
    Vector peaks[kLanes];
    for (int64_t index = 0; index < kLanes; ++index) {
      Vector most = hn::Zero(kTag);
      Vector least = most;
      Vector peak = most;
      for_each_vector(first + index < pixels ? weights.channels : 0, [&](auto part) HWY_ATTR {
        const Vector magnitude = hn::Abs(part.load(x + ((first + index) * weights.channels)));
        const Vector term = hn::Mul(magnitude, part.load(weights.least));
        most = hn::MulAdd(magnitude, part.load(weights.most), most);
        least = hn::Add(least, term);
        peak = hn::Max(peak, term);
      });
      mosts[index] = most;
      leasts[index] = least;
      peaks[index] = peak;
    }

    const auto add = [](Vector left, Vector right) HWY_ATTR { return hn::Add(left, right); };
    const auto greater = [](Vector left, Vector right) HWY_ATTR { return hn::Max(left, right); };
    const Vector most = fold_each(mosts, add);
    hn::StoreU(hn::IfThenElse(hn::IsNaN(most), hn::Inf(kTag), most), kTag, &masses.most[place]);
    hn::StoreU(fold_each(leasts, add), kTag, &masses.least[place]);
    hn::StoreU(fold_each(peaks, greater), kTag, &masses.peak[place]);
  }
}

void judge_windows(Masses& masses, int64_t windows, std::span<const int64_t> taps) {
  const auto count = static_cast<float>(taps.size());
  for (int64_t first = 0; first < windows; first += kLanes) {
    Vector most = hn::Zero(kTag);
    Vector least = most;
    Vector peak = most;
    Vector heaviest = most;
    for (const int64_t tap : taps) {
      const Vector pixel = hn::LoadU(kTag, &masses.most[first + tap]);
      most = hn::Add(most, pixel);
      heaviest = hn::Max(heaviest, pixel);
      least = hn::Add(least, hn::LoadU(kTag, &masses.least[first + tap]));
      peak = hn::Max(peak, hn::LoadU(kTag, &masses.peak[first + tap]));
    }

    // A window must outweigh its heaviest element by more than one channel alone can.
    const auto is_spread = hn::Ge(least, hn::Mul(peak, hn::Set(kTag, count + 1)));
    const Vector allowance =
        hn::Min(hn::Mul(most, hn::Set(kTag, kMostPixelToAverage / count)),
                hn::Mul(least, hn::Set(kTag, kMostPixelToLeastAverage / count)));
    hn::StoreU(heaviest, kTag, &masses.heaviest[first]);
    hn::StoreU(hn::IfThenElseZero(is_spread, allowance), kTag, &masses.allowance[first]);
  }
}

}  // namespace
}  // namespace tenon::nn::winograd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::nn::winograd {

HWY_EXPORT(total_taps);
HWY_EXPORT(bound_channels);
HWY_EXPORT(weigh_pixels);
HWY_EXPORT(judge_windows);

void total_taps(const Panel& panel, float* totals) {
  HWY_DYNAMIC_DISPATCH(total_taps)(panel, totals);
}

void bound_channels(const Panel& panel, const float* scales, float* most, float* least) {
  HWY_DYNAMIC_DISPATCH(bound_channels)(panel, scales, most, least);
}

void weigh_pixels(const float* x, int64_t pixels, const ChannelWeights& weights, Masses& masses,
                  int64_t place) {
  HWY_DYNAMIC_DISPATCH(weigh_pixels)(x, pixels, weights, masses, place);
}

void judge_windows(Masses& masses, int64_t windows, std::span<const int64_t> taps) {
  HWY_DYNAMIC_DISPATCH(judge_windows)(masses, windows, taps);
}

}  // namespace tenon::nn::winograd
#endif
