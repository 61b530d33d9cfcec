// Attention for a few queries, as a decoder has them over its cache. This follows rows.cuh.

/// A tensor of four axes, which is absent if `data` is null.
template <typename T>
struct Operand {
  const T* data;
  int64_t strides[4];

  const T& operator()(int64_t first, int64_t second, int64_t third, int64_t fourth) const {
    return data[(first * strides[0]) + (second * strides[1]) + (third * strides[2]) +
                (fourth * strides[3])];
  }
};

template <typename T>
struct Attention {
  Operand<T> query;  // These three are (batch, tokens, heads, features),
  Operand<T> key;
  Operand<T> value;
  Operand<T> mask;  // and the rest are (batch, heads, queries, keys).
  Operand<bool> visible;
  Operand<T> fill;
  Operand<int64_t> starts;
  Operand<int64_t> stops;
  Operand<T> factor;

  int64_t heads;
  int64_t group;  // How many heads share one of the keys.
  int64_t queries;
  int64_t keys;
  int64_t key_features;
  int64_t value_features;
  double query_scale;
  double score_scale;
  int64_t zero_masked_rows;
  int64_t zero_hidden;
};

/// One head of one query.
template <typename T>
struct Attender {
  using Real = Widened<T>;

  const Attention<T>& call;
  int64_t batch;
  int64_t query;
  int64_t head;

  bool is_hidden(int64_t key) const {
    return call.visible.data && !call.visible(batch, head, query, key);
  }

  Real score(int64_t key) const {
    if (is_hidden(key)) {
      return call.fill(batch, head, query, key);
    }

    const T* asked = &call.query(batch, query, head, 0);
    const T* offered = &call.key(batch, key, head / call.group, 0);
    Real product = 0;
#pragma unroll 8
    for (int64_t feature = 0; feature < call.key_features; ++feature) {
      product += Real(asked[feature * call.query.strides[3]]) * Real(call.query_scale) *
                 Real(offered[feature * call.key.strides[3]]);
    }

    const bool is_outside = (call.starts.data && key < call.starts(batch, head, query, 0)) ||
                            (call.stops.data && key >= call.stops(batch, head, query, 0));
    const Real mask = call.mask.data ? Real(call.mask(batch, head, query, key)) : Real(0);
    const Real factor = call.factor.data ? Real(call.factor(batch, head, query, key)) : Real(1);
    return (product * Real(call.score_scale) * factor) + (is_outside ? lowest<Real>() : mask);
  }

  /// Each thread writes the weights of some keys.
  void weigh(Real* weights) const {
    Real peak = lowest<Real>();
    for (int64_t key = threadIdx.x; key < call.keys; key += blockDim.x) {
      weights[key] = score(key);
      peak = greater_of(peak, weights[key]);
    }
    peak = across_team(peak, lowest<Real>(), [](Real x, Real y) { return greater_of(x, y); });

    Real total = 0;
    for (int64_t key = threadIdx.x; key < call.keys; key += blockDim.x) {
      weights[key] = exp(weights[key] - peak);
      total += weights[key];
    }
    total = across_team(total, Real(0), [](Real x, Real y) { return x + y; });

    const bool is_void = call.zero_masked_rows && !(fabs(peak) < highest<Real>());
    for (int64_t key = threadIdx.x; key < call.keys; key += blockDim.x) {
      weights[key] = is_void || (call.zero_hidden && is_hidden(key)) ? 0 : weights[key] / total;
    }
  }
};

/// A block makes one head of one query, in the order of the dense `output`. It has a row of
/// `weights` for itself. Its warps share the keys, and their lanes the features of the values.
template <typename T, int kWarps>
__global__ void __launch_bounds__(kWarps* kWarpThreads)
    attend_few(Attention<T> call, Widened<T>* weights, T* output) {
  using Real = Widened<T>;
  __shared__ Real of_warps[kWarps][kWarpThreads];

  const int64_t row = blockIdx.x;
  const Attender<T> own{call, row / call.heads / call.queries, row / call.heads % call.queries,
                        row % call.heads};
  weights += row * call.keys;
  own.weigh(weights);

  const int warp = threadIdx.x / kWarpThreads;
  const int lane = threadIdx.x % kWarpThreads;
  for (int64_t feature = lane; feature - lane < call.value_features; feature += kWarpThreads) {
    __syncthreads();
    LongSum<Real> own_keys = {};
    if (feature < call.value_features) {
      const T* values = &call.value(own.batch, 0, own.head / call.group, feature);
#pragma unroll 8
      for (int64_t key = warp; key < call.keys; key += kWarps) {
        own_keys = own_keys + (weights[key] * Real(values[key * call.value.strides[1]]));
      }
    }
    Real sum = own_keys.value();
    of_warps[warp][lane] = sum;
    __syncthreads();

    if (warp == 0 && feature < call.value_features) {
      for (int other = 1; other < kWarps; ++other) {
        sum += of_warps[other][lane];
      }
      output[(row * call.value_features) + feature] = T(sum);
    }
  }
}
