// Finishes a product or a convolution in place, with what its library could not fuse.

/// As the host's Activation.
enum Activation { kNone, kRelu, kGelu, kGeluTanh, kStrictGelu, kStrictGeluTanh };

template <int kActivation, typename Real>
Real activate(Real x) {
  if constexpr (kActivation == kRelu) {
    return x < 0 ? Real(0) : x;
  } else if constexpr (kActivation != kNone) {
    constexpr bool kIsExact = kActivation == kGelu || kActivation == kStrictGelu;
    constexpr bool kIsStrict = kActivation == kStrictGelu || kActivation == kStrictGeluTanh;
    constexpr Real kSqrtHalf = 0.7071067811865476;
    constexpr Real kSqrtTwoOverPi = 0.7978845608028654;
    constexpr Real kCubic = 0.044715;

    // Neither form subtracts from 1, which would cost the negative tail its digits.
    const Real twice = 2 * kSqrtTwoOverPi * x * (1 + (kCubic * x * x));
    const Real decay = exp(-fabs(twice));
    const Real gate = kIsExact ? erfc(-x * kSqrtHalf) / 2 : (x < 0 ? decay : Real(1)) / (1 + decay);
    return gate == 0 && !kIsStrict ? Real(0) : x * gate;
  } else {
    return x;
  }
}

/// Each thread takes `kWidth` elements. The output is (any, channels, inner), and a pack lies
/// within one channel unless `inner` is 1. `bias` and `residual` may be null.
template <typename T, int kWidth, int kActivation>
__global__ void finish(T* output, const T* bias, const T* residual, int64_t count, int64_t channels,
                       int64_t inner, double low, double high) {
  using Real = Widened<T>;
  using Sum = Wrapping<T>;

  for (int64_t at = grid_start() * kWidth; at < count; at += grid_stride() * kWidth) {
    Pack<T, kWidth> values = load_pack<kWidth>(output + at);
    const Pack<T, kWidth> residuals = residual ? load_pack<kWidth>(residual + at) : values;
    const int64_t channel = bias ? at / inner % channels : 0;

#pragma unroll
    for (int lane = 0; lane < kWidth; ++lane) {
      Real value = values[lane];
      if (bias) {
        value = Sum(value) + Sum(bias[inner == 1 ? channel + lane : channel]);
      }
      value = activate<kActivation>(value);
      if (residual) {
        value = Sum(value) + Sum(residuals[lane]);
      }
      if constexpr (kIsFloat<T>) {
        value = value < Real(low) ? Real(low) : value;
        value = value > Real(high) ? Real(high) : value;
      }
      values[lane] = T(value);
    }
    store_pack(output + at, values);
  }
}
