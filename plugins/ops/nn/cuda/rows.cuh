// Softmax and norms. A team of blockDim.x threads shares each row. Teams of up to a warp share
// a block, and a larger one has its own.

/// Combines one value from each thread of a team, and gives the result to them all.
template <typename Real, typename Combine>
Real across_team(Real value, Real neutral, Combine combine) {
  const auto across_lanes = [&](int lanes) {
    for (int distance = lanes / 2; distance > 0; distance /= 2) {
      value = combine(value, __shfl_xor_sync(kWholeWarp, value, distance));
    }
    return value;
  };
  if (blockDim.x <= kWarpThreads) {
    return across_lanes(blockDim.x);
  }

  __shared__ Real of_warp[kWarpThreads];
  const int lane = threadIdx.x % kWarpThreads;
  across_lanes(kWarpThreads);
  __syncthreads();
  if (lane == 0) {
    of_warp[threadIdx.x / kWarpThreads] = value;
  }
  __syncthreads();
  value = lane < blockDim.x / kWarpThreads ? of_warp[lane] : neutral;
  return across_lanes(kWarpThreads);
}

/// A dense tensor as (count / inner, length, inner): a row runs along the middle axis.
struct Rows {
  int64_t count;
  int64_t length;
  int64_t inner;
};

/// A thread's share of its team's row, in packs of `kWidth` neighbours. It keeps `kKept` packs in
/// registers, so that memory is read once; if that is 0 the row is too long, and each pass reads
/// it.
template <typename T, int kWidth, int kKept>
class Share {
 public:
  using Real = Widened<T>;
  using Elements = Pack<T, kWidth>;

  Share(const T* input, const Rows& rows) : step_(kWidth == 1 ? rows.inner : 1) {
    // A team beyond the last row gets an empty one, as its threads must still meet the others.
    const int64_t row = (int64_t{blockIdx.x} * blockDim.y) + threadIdx.y;
    length_ = row < rows.count ? rows.length : 0;
    start_ = (row / step_ * rows.length * step_) + (row % step_);
    input_ = input + start_;

    if constexpr (kKept > 0) {
      for_each_place([&](int64_t place, int pack) { kept_[pack] = load(place); });
    }
  }

  /// Combines `term(x)` over the whole row.
  template <typename Term, typename Combine>
  Real reduce(Real neutral, Term term, Combine combine) const {
    Real result = neutral;
    for_each_place([&](int64_t place, int pack) {
      const Elements elements = kKept > 0 ? kept_[pack] : load(place);
#pragma unroll
      for (int lane = 0; lane < kWidth; ++lane) {
        result = combine(result, term(Real(elements[lane])));
      }
    });
    return across_team(result, neutral, combine);
  }

  template <typename Term>
  Real sum(Term term) const {
    return reduce(0, term, [](Real left, Real right) { return left + right; });
  }

  /// Writes `result(x) * scale + bias`. Those two have a row's length, or are null.
  template <typename Result>
  void write(T* output, const T* scale, const T* bias, Result result) const {
    for_each_place([&](int64_t place, int pack) {
      Elements elements = kKept > 0 ? kept_[pack] : load(place);
      const Elements scales = scale ? load_pack<kWidth>(scale + place) : elements;
      const Elements biases = bias ? load_pack<kWidth>(bias + place) : elements;
#pragma unroll
      for (int lane = 0; lane < kWidth; ++lane) {
        const Real scaled = result(Real(elements[lane])) * (scale ? Real(scales[lane]) : 1);
        elements[lane] = T(bias ? scaled + Real(biases[lane]) : scaled);
      }
      store_pack(output + start_ + (place * step_), elements);
    });
  }

 private:
  Elements load(int64_t place) const { return load_pack<kWidth>(input_ + (place * step_)); }

  template <typename Visit>
  void for_each_place(Visit visit) const {
    if constexpr (kKept > 0) {
#pragma unroll
      for (int pack = 0; pack < kKept; ++pack) {
        const int place = ((pack * blockDim.x) + threadIdx.x) * kWidth;
        if (place < int(length_)) {
          visit(place, pack);
        }
      }
    } else {
#pragma unroll 4
      for (int64_t place = threadIdx.x * kWidth; place < length_; place += blockDim.x * kWidth) {
        visit(place, 0);
      }
    }
  }

  int64_t step_;
  int64_t length_;
  int64_t start_;
  const T* input_;
  Elements kept_[kKept > 0 ? kKept : 1];
};

template <typename T, int kWidth, int kKept, bool kLogarithm>
__global__ void __launch_bounds__(1024) softmax(const T* input, T* output, Rows rows) {
  using Real = Widened<T>;
  const Share<T, kWidth, kKept> share(input, rows);

  // The maximum skips a NaN, but the sum does not.
  const Real most = share.reduce(
      lowest<Real>(), [](Real x) { return x; },
      [](Real left, Real right) { return fmax(left, right); });

  // A logarithm near 0 needs the digits of the sum without the greatest element's 1.
  const Real rest =
      share.sum([&](Real x) { return kLogarithm && x - most == 0 ? 0 : exp(x - most); });
  Real correction = 1 / rest;
  if constexpr (kLogarithm) {
    correction = log1p(rest + (share.sum([&](Real x) { return Real(x - most == 0); }) - 1));
  }
  share.write(output, nullptr, nullptr, [&](Real x) {
    return kLogarithm ? x - most - correction : exp(x - most) * correction;
  });
}

/// Without `kCenters` it subtracts no mean, and is the root-mean-square norm.
template <typename T, int kWidth, int kKept, bool kCenters>
__global__ void __launch_bounds__(1024) layer_norm(const T* input, const T* scale, const T* bias,
                                                   T* output, Rows rows, double epsilon) {
  using Real = Widened<T>;
  const Share<T, kWidth, kKept> share(input, rows);
  const Real length = Real(rows.length);

  // A power of two brings the row below 1, so that no sum or square leaves the range.
  const Real least = Real(sqrt(epsilon));
  const Real peak = share.reduce(
      least, [](Real x) { return fabs(x); },
      [](Real left, Real right) { return fmax(left, right); });
  constexpr int kLeastExponent = sizeof(Real) == 4 ? -125 : -1021;
  int exponent = 0;
  frexp(peak, &exponent);
  const Real shrink = ldexp(Real(1), -max(exponent, kLeastExponent));

  // The mean is in two parts: a number near it, whose differences are exact, and their mean.
  const Real pivot = kCenters ? share.sum([&](Real x) { return x * shrink; }) / length : 0;
  const Real rest = kCenters ? share.sum([&](Real x) { return (x * shrink) - pivot; }) / length : 0;
  const auto deviation = [&](Real x) { return (x * shrink) - pivot - rest; };
  const Real variance = share.sum([&](Real x) { return deviation(x) * deviation(x); }) / length;

  // Beside a huge flat row epsilon vanishes, but the result is still 0.
  const Real padding = least * shrink;
  const Real factor = variance == 0 && least > 0 && padding < Real(1e-15)
                          ? Real(0)
                          : rsqrt(variance + (padding * padding));
  share.write(output, scale, bias, [&](Real x) { return deviation(x) * factor; });
}
