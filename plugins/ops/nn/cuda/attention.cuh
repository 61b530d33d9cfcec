// Attention for 16-bit floats on tensor cores, with a running softmax, so that the scores never
// leave the registers (Dao et al., 2022). A block takes kTile queries of one head, 16 to a warp.
//
// The tensor cores spread a 16x8 result over a warp: lane 4g + t holds the columns 2t and 2t + 1 of
// row g, and then those of row g + 8.

constexpr int kTile = 64;
constexpr int kAttentionThreads = 128;
constexpr int kChunk = 8;  // Elements per 16-byte copy.

using Fragment = Array<uint32_t, 4>;
using Results = Array<float, 4>;

/// A matrix for each head of each batch entry.
template <typename T>
struct Heads {
  const T* data;
  int64_t batch_stride;
  int64_t head_stride;
  int64_t row_stride;
  int64_t column_stride;
  int64_t rows;
  int64_t columns;
  int64_t has_aligned_chunks;

  /// The same matrices, seen from one element on.
  Heads from(int64_t batch, int64_t head, int64_t row, int64_t column = 0) const {
    Heads part = *this;
    part.data += (batch * batch_stride) + (head * head_stride) + (row * row_stride) +
                 (column * column_stride);
    part.rows -= row;
    part.columns -= column;
    return part;
  }
};

inline uint32_t shared_address(const void* pointer) {
  return uint32_t(__cvta_generic_to_shared(pointer));
}

/// Part of a matrix in shared memory. A spare chunk in each row spreads the rows over the banks.
template <typename T, int kColumns>
struct alignas(16) Tile {
  T elements[kTile][kColumns + kChunk];

  /// Starts to copy a matrix's corner, with zeros beyond its edges. See `wait_for_tiles`.
  void fetch(const Heads<T>& matrix) {
#pragma unroll
    for (int first = 0; first < kTile * kColumns; first += kAttentionThreads * kChunk) {
      const int row = (first + (threadIdx.x * kChunk)) / kColumns;
      const int column = (threadIdx.x * kChunk) % kColumns;
      const T* source = matrix.data + (row * matrix.row_stride) + (column * matrix.column_stride);
      T* target = &elements[row][column];

      if (matrix.has_aligned_chunks && row < matrix.rows && column + kChunk <= matrix.columns) {
        asm volatile("cp.async.ca.shared.global [%0], [%1], 16;" ::"r"(shared_address(target)),
                     "l"(source)
                     : "memory");
        continue;
      }

      store_pack(target, Pack<T, kChunk>{});
#pragma unroll 1
      for (int lane = 0; row < matrix.rows && lane < kChunk && column + lane < matrix.columns;
           ++lane) {
        target[lane] = source[lane * matrix.column_stride];
      }
    }
  }

  /// The 8x8 quarters of a 16x16 square: upper left, lower left, upper right and lower right.
  template <bool kTransposed = false>
  Fragment square(int top, int edge) const {
    const int lane = threadIdx.x % kWarpThreads;
    const uint32_t address = shared_address(&elements[top + (lane % 16)][edge + (lane / 16 * 8)]);
    Fragment parts;
    if constexpr (kTransposed) {
      asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                   : "=r"(parts[0]), "=r"(parts[1]), "=r"(parts[2]), "=r"(parts[3])
                   : "r"(address)
                   : "memory");
    } else {
      asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                   : "=r"(parts[0]), "=r"(parts[1]), "=r"(parts[2]), "=r"(parts[3])
                   : "r"(address)
                   : "memory");
    }
    return parts;
  }
};

inline void wait_for_tiles() {
  asm volatile("cp.async.wait_all;" ::: "memory");
  __syncthreads();
}

/// Adds the product of a 16x16 square and a 16x8 one, given as its upper and lower half.
template <typename T>
void multiply_add(Results& sums, const Fragment& left, uint32_t upper, uint32_t lower) {
#define TENON_MMA(type)                                                               \
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32." type "." type                 \
               ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
               : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])           \
               : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "r"(upper), "r"(lower))
  if constexpr (kIsSame<T, Float16>) {
    TENON_MMA("f16");
  } else {
    TENON_MMA("bf16");
  }
#undef TENON_MMA
}

template <typename T>
uint32_t narrow_pair(float first, float second) {
  uint32_t pair;
  if constexpr (kIsSame<T, Float16>) {
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
  } else {
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
  }
  return pair;
}

/// e^x. Unlike `__expf` it spends no instructions on results too small for a normal float.
inline float quick_exp(float x) {
  constexpr float kLog2OfE = 1.44269504F;
  float power;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(x * kLog2OfE));
  return power;
}

/// A warp's 16 queries, and what they have gathered from the keys so far.
template <typename T, int kHead>
class Attender {
 public:
  explicit Attender(const Tile<T, kHead>& queries) {
#pragma unroll
    for (int step = 0; step < kHead / 16; ++step) {
      queries_[step] = queries.square(threadIdx.x / kWarpThreads * 16, step * 16);
    }
  }

  void score(const Tile<T, kHead>& keys) {
    scores_ = {};
#pragma unroll
    for (int step = 0; step < kHead / 16; ++step) {
#pragma unroll
      for (int part = 0; part < kTile / 8; part += 2) {
        const Fragment square = keys.square(part * 8, step * 16);
        multiply_add<T>(scores_[part], queries_[step], square[0], square[2]);
        multiply_add<T>(scores_[part + 1], queries_[step], square[1], square[3]);
      }
    }
  }

  /// Replaces each pair of neighbouring scores with `adjust(first, second, query, key)` in place.
  template <typename Adjust>
  void adjust_scores(Adjust adjust) {
#pragma unroll
    for (int part = 0; part < kTile / 8; ++part) {
      adjust(scores_[part][0], scores_[part][1], row(0), column(part));
      adjust(scores_[part][2], scores_[part][3], row(1), column(part));
    }
  }

  void gather(const Tile<T, kHead>& values) {
    turn_into_weights(0);
    turn_into_weights(1);

#pragma unroll
    for (int step = 0; step < kTile / 16; ++step) {
      const Results& left = scores_[2 * step];
      const Results& right = scores_[(2 * step) + 1];
      const Fragment weights = {narrow_pair<T>(left[0], left[1]), narrow_pair<T>(left[2], left[3]),
                                narrow_pair<T>(right[0], right[1]),
                                narrow_pair<T>(right[2], right[3])};
#pragma unroll
      for (int part = 0; part < kHead / 8; part += 2) {
        const Fragment square = values.template square<true>(step * 16, part * 8);
        multiply_add<T>(sums_[part], weights, square[0], square[1]);
        multiply_add<T>(sums_[part + 1], weights, square[2], square[3]);
      }
    }
  }

  /// Leaves the warp's rows of the output in `tile`.
  void finish(Tile<T, kHead>& tile, bool zero_masked_rows) const {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      float total = total_[half] + __shfl_xor_sync(kWholeWarp, total_[half], 1);
      total += __shfl_xor_sync(kWholeWarp, total, 2);
      const float factor = total == 0 && zero_masked_rows ? 0 : 1 / total;
#pragma unroll
      for (int part = 0; part < kHead / 8; ++part) {
        *reinterpret_cast<uint32_t*>(&tile.elements[row(half)][column(part)]) =
            narrow_pair<T>(sums_[part][2 * half] * factor, sums_[part][(2 * half) + 1] * factor);
      }
    }
  }

 private:
  static int row(int half) {
    return (threadIdx.x / kWarpThreads * 16) + (threadIdx.x % kWarpThreads / 4) + (half * 8);
  }

  static int column(int part) { return (part * 8) + (threadIdx.x % 4 * 2); }

  /// Exponentiates one of this lane's two rows, and rescales its sums to the row's new maximum.
  void turn_into_weights(int half) {
    float most = most_[half];
#pragma unroll
    for (int part = 0; part < kTile / 8; ++part) {
      most = fmaxf(most, fmaxf(scores_[part][2 * half], scores_[part][(2 * half) + 1]));
    }
    most = fmaxf(most, __shfl_xor_sync(kWholeWarp, most, 1));
    most = fmaxf(most, __shfl_xor_sync(kWholeWarp, most, 2));

    // While every key so far is masked out, the weights must be 0 and not NaN.
    const float shift = most == lowest<float>() ? 0 : most;
    const float shrink = quick_exp(most_[half] - shift);
    most_[half] = most;
    total_[half] *= shrink;

#pragma unroll
    for (int place = 2 * half; place < (2 * half) + 2; ++place) {
#pragma unroll
      for (int part = 0; part < kTile / 8; ++part) {
        scores_[part][place] = quick_exp(scores_[part][place] - shift);
        total_[half] += scores_[part][place];
      }
#pragma unroll
      for (int part = 0; part < kHead / 8; ++part) {
        sums_[part][place] *= shrink;
      }
    }
  }

  Array<Fragment, kHead / 16> queries_;
  Array<Results, kTile / 8> scores_;
  Array<Results, kHead / 8> sums_ = {};
  Array<float, 2> most_ = {lowest<float>(), lowest<float>()};
  Array<float, 2> total_ = {};
};

/// Copies the corner of a tile that lies within a matrix whose rows are dense.
template <typename T, int kColumns>
void store_tile(const Tile<T, kColumns>& tile, const Heads<T>& matrix) {
#pragma unroll
  for (int first = 0; first < kTile * kColumns; first += kAttentionThreads * kChunk) {
    const int row = (first + (threadIdx.x * kChunk)) / kColumns;
    const int column = (threadIdx.x * kChunk) % kColumns;
    T* target = const_cast<T*>(matrix.data) + (row * matrix.row_stride) + column;

    if (matrix.has_aligned_chunks && row < matrix.rows && column + kChunk <= matrix.columns) {
      store_pack(target, load_pack<kChunk>(&tile.elements[row][column]));
      continue;
    }
#pragma unroll 1
    for (int lane = 0; row < matrix.rows && lane < kChunk && column + lane < matrix.columns;
         ++lane) {
      target[lane] = tile.elements[row][column + lane];
    }
  }
}

/// `kHead` is at least the size of a key and of a value.
template <typename T, int kHead, bool kMasked>
__global__ void __launch_bounds__(kAttentionThreads)
    attend(Heads<T> query, Heads<T> key, Heads<T> value, Heads<T> mask, Heads<T> output,
           uint32_t head_count, float scale, bool zero_masked_rows) {
  __shared__ Tile<T, kHead> keys;
  __shared__ Tile<T, kHead> values;
  __shared__ Tile<T, kTile> masks;

  const auto tile_count = uint32_t((query.rows + kTile - 1) / kTile);
  const int64_t top = int64_t{blockIdx.x % tile_count} * kTile;
  const int64_t head = blockIdx.x / tile_count % head_count;
  const int64_t batch = blockIdx.x / tile_count / head_count;

  const auto fetch_scoring = [&](int64_t first) {
    keys.fetch(key.from(batch, head, first));
    if constexpr (kMasked) {
      masks.fetch(mask.from(batch, head, top, first));
    }
  };

  // The queries pass through the values' tile on their way to the registers.
  values.fetch(query.from(batch, head, top));
  fetch_scoring(0);
  wait_for_tiles();
  Attender<T, kHead> attender(values);
  __syncthreads();

  // The values arrive while the keys are in use, and the next keys while the values are.
  for (int64_t first = 0; first < key.rows; first += kTile) {
    values.fetch(value.from(batch, head, first));
    attender.score(keys);
    attender.adjust_scores([&](float& left, float& right, int row, int column) {
      const Pack<T, 2> added = kMasked ? load_pack<2>(&masks.elements[row][column]) : Pack<T, 2>{};
      left = (left * scale) + added[0];
      right = (right * scale) + added[1];
    });
    if (key.rows - first < kTile) {
      const auto count = int(key.rows - first);
      attender.adjust_scores([&](float& left, float& right, int, int column) {
        left = column < count ? left : lowest<float>();
        right = column + 1 < count ? right : lowest<float>();
      });
    }
    wait_for_tiles();

    if (first + kTile < key.rows) {
      fetch_scoring(first + kTile);
    }
    attender.gather(values);
    wait_for_tiles();
  }

  attender.finish(values, zero_masked_rows);
  __syncthreads();
  store_tile(values, output.from(batch, head, top));
}
