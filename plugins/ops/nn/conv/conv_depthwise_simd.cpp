#include "conv_depthwise_simd.hpp"

#include <array>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "conv/conv_depthwise_simd.cpp"
#include <hwy/foreach_target.h>  // IWYU pragma: keep
#include <hwy/highway.h>

#include "conv_epilogue-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::nn::HWY_NAMESPACE {
namespace {

/// Redoes a pixel of a run, whose sums may have overflowed on the way. Those are added again with
/// both factors scaled down, so far that no product overflows.
HWY_NOINLINE void convolve_huge_pixel(const ConvOperands& operands, const DepthwiseRun& run,
                                      int64_t pixel, auto part) {
  const Vector down = hn::Set(kTag, 0x1p-70F);
  const Vector up = hn::Set(kTag, 0x1p70F);
  Vector plain = load_bias(operands, part, 0);
  Vector small = hn::Mul(hn::Mul(plain, down), down);
  for (const DepthwiseTap& tap : run.taps) {
    const Vector weight = part.load(tap.weight);
    const Vector x = part.load(tap.x + (pixel * run.window_step));
    plain = hn::MulAdd(weight, x, plain);
    small = hn::MulAdd(hn::Mul(weight, down), hn::Mul(x, down), small);
  }

  const auto stands = hn::Or(hn::IsFinite(plain), hn::IsNaN(small));
  store_sums(operands, part, run.place + (pixel * run.channels),
             hn::IfThenElse(stands, plain, hn::Mul(hn::Mul(small, up), up)));
}

/// Computes `kPixels` of a run from `first` on. They share each load of a weight.
/// Returns false if a sum may not be finite.
template <int kPixels>
HWY_NOINLINE bool convolve_pixels(const ConvOperands operands, const DepthwiseRun run,
                                  int64_t first) {
  Vector witness = hn::Zero(kTag);
  for_each_vector(run.channels, [&](auto part) HWY_ATTR {
    Vector sums[kPixels];
    const Vector bias = load_bias(operands, part, 0);
    HWY_UNROLL(8)
    for (Vector& sum : sums) {
      sum = bias;
    }

    for (const DepthwiseTap& tap : run.taps) {
      const Vector weight = part.load(tap.weight);
      const float* x = tap.x + (first * run.window_step);
      HWY_UNROLL(8)
      for (int pixel = 0; pixel < kPixels; ++pixel) {
        sums[pixel] = hn::MulAdd(weight, part.load(x + (pixel * run.window_step)), sums[pixel]);
      }
    }

    Vector total = sums[0];
    HWY_UNROLL(8)
    for (int pixel = 0; pixel < kPixels; ++pixel) {
      total = pixel == 0 ? total : hn::Add(total, sums[pixel]);
      store_sums(operands, part, run.place + ((first + pixel) * run.channels), sums[pixel]);
    }
    witness = hn::Add(witness, total);
  });
  return hn::AllTrue(kTag, hn::IsFinite(witness));
}

constexpr std::array kPixelFunctions = {convolve_pixels<1>, convolve_pixels<2>, convolve_pixels<3>,
                                        convolve_pixels<4>, convolve_pixels<5>, convolve_pixels<6>};

void convolve_depthwise(const ConvOperands& operands, const DepthwiseRun& run) {
  for (int64_t first = 0; first < run.pixels; first += std::ssize(kPixelFunctions)) {
    const int64_t count = HWY_MIN(run.pixels - first, std::ssize(kPixelFunctions));
    if (HWY_UNLIKELY(!kPixelFunctions[count - 1](operands, run, first))) {
      for (int64_t pixel = first; pixel < first + count; ++pixel) {
        for_each_vector(run.channels, [&](auto part) HWY_ATTR {
          convolve_huge_pixel(operands, run, pixel, part);
        });
      }
    }
  }
}

}  // namespace
}  // namespace tenon::nn::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::nn {

HWY_EXPORT(convolve_depthwise);

void convolve_depthwise(const ConvOperands& operands, const DepthwiseRun& run) {
  HWY_DYNAMIC_DISPATCH(convolve_depthwise)(operands, run);
}

}  // namespace tenon::nn
#endif
