// Weights of 2, 4 or 8 bits, the lowest first, with a scale for each block of them.

template <typename Combine>
float across_warp(float value, Combine combine) {
  for (int distance = kWarpThreads / 2; distance > 0; distance /= 2) {
    value = combine(value, __shfl_xor_sync(kWholeWarp, value, distance));
  }
  return value;
}

/// A warp rounds each block of a row to 127 steps of its largest magnitude.
template <typename T>
__global__ void round_blocks(const T* __restrict__ x, float* __restrict__ rounded, int64_t rows,
                             int64_t depth, int64_t block_size, float tiny_peak) {
  constexpr float kSteps = 127;
  const int64_t blocks = (depth + block_size - 1) / block_size;
  for (int64_t task = grid_start() / kWarpThreads; task < rows * blocks;
       task += grid_stride() / kWarpThreads) {
    const int64_t row = task / blocks * depth;
    const int64_t first = row + (task % blocks * block_size);
    const int64_t end = min(first + block_size, row + depth);
    const int64_t own = first + (threadIdx.x % kWarpThreads);

    float peak = 0;
    for (int64_t place = own; place < end; place += kWarpThreads) {
      peak = greater_of(peak, fabs(float(x[place])));
    }
    peak = across_warp(peak, [](float left, float right) { return greater_of(left, right); });

    const float lift = peak < tiny_peak ? 1 / tiny_peak : 1;
    const float factor = peak == 0 ? 0 : kSteps / (peak * lift);
    for (int64_t place = own; place < end; place += kWarpThreads) {
      rounded[place] = rint(float(x[place]) * lift * factor) * (peak / kSteps);
    }
  }
}

/// The columns of a matrix, as blocks of words. What a call lacks is null.
template <typename Word>
struct BlockMatrix {
  const Word* words;
  const float* scales;
  const uint8_t* whole_zeros;
  const float* real_zeros;
  const float* levels;
  const float* bias;
  int64_t columns;
  int32_t depth;
  int32_t blocks;  // In a column.
  int32_t block_size;
  int32_t block_words;
};

/// A warp makes one column of `kRows` rows, and its lanes take turns at that column's words.
template <typename X, typename T, typename Word, int kBits, int kRows>
__global__ void multiply_blocks(const X* __restrict__ x, BlockMatrix<Word> matrix,
                                T* __restrict__ y, int64_t rows) {
  constexpr int kValues = 8 * sizeof(Word) / kBits;
  const int lane = threadIdx.x % kWarpThreads;
  const int64_t tasks = (rows + kRows - 1) / kRows * matrix.columns;

  for (int64_t task = grid_start() / kWarpThreads; task < tasks;
       task += grid_stride() / kWarpThreads) {
    const int64_t column = task % matrix.columns;
    const int64_t top = task / matrix.columns * kRows;
    const int height = min(int64_t{kRows}, rows - top);
    const X* factors = x + (top * matrix.depth);

    float sums[kRows] = {};
    for (int index = lane; index < matrix.blocks * matrix.block_words; index += kWarpThreads) {
      const int block = index / matrix.block_words;
      const int first = (block * matrix.block_size) + (index % matrix.block_words * kValues);
      const int count = min((block + 1) * matrix.block_size, matrix.depth) - first;

      const int64_t entry = (column * matrix.blocks) + block;
      const uint32_t word = matrix.words[(column * matrix.blocks * matrix.block_words) + index];
      const float scale = matrix.scales[entry];
      const float zero = matrix.real_zeros    ? matrix.real_zeros[entry]
                         : matrix.whole_zeros ? float(matrix.whole_zeros[entry])
                                              : float(1 << (kBits - 1));
#pragma unroll
      for (int place = 0; place < kValues; ++place) {
        const uint32_t value = (word >> (place * kBits)) & ((1U << kBits) - 1);
        const float weight = (matrix.levels ? matrix.levels[value] : float(value) - zero) * scale;
#pragma unroll
        for (int row = 0; row < kRows; ++row) {
          if (place < count && row < height) {
            sums[row] += weight * float(factors[(int64_t{row} * matrix.depth) + first + place]);
          }
        }
      }
    }

#pragma unroll
    for (int row = 0; row < kRows; ++row) {
      const float sum =
          across_warp(sums[row], [](float left, float right) { return left + right; });
      if (lane == 0 && row < height) {
        y[((top + row) * matrix.columns) + column] =
            T(matrix.bias ? sum + matrix.bias[column] : sum);
      }
    }
  }
}

/// A table's values as (outer, size, width) for the indices, and as (any, length, inner) for
/// blocks.
struct BlockTable {
  int64_t size;
  int64_t width;
  int64_t length;
  int64_t inner;
  int64_t block_size;
  int64_t bits;
  int64_t sign;  // The bit of a value that counts negatively, or 0.
  int64_t middle;
};

/// An index out of range gives zeros.
template <typename T, typename Zero>
__global__ void take_blocks(BlockTable table, const uint8_t* __restrict__ bytes,
                            const int64_t* __restrict__ indices, int64_t index_count,
                            const T* __restrict__ scales, const Zero* __restrict__ zeros,
                            T* __restrict__ taken, int64_t count) {
  const int64_t blocks = ((table.length - 1) / table.block_size) + 1;
  for (int64_t at = grid_start(); at < count; at += grid_stride()) {
    const int64_t slice = at / table.width;
    const int64_t index = indices[slice % index_count];
    if (index < -table.size || index >= table.size) {
      taken[at] = T(0.0F);
      continue;
    }

    const int64_t row = (slice / index_count * table.size) + index + (index < 0 ? table.size : 0);
    const int64_t value = (row * table.width) + (at % table.width);
    const int64_t line = value / table.inner;
    const int64_t block = (line / table.length * blocks) + (line % table.length / table.block_size);
    const int64_t entry = (block * table.inner) + (value % table.inner);

    const int64_t bit = value * table.bits;
    const int64_t field = (bytes[bit / 8] >> (bit % 8)) & ((1 << table.bits) - 1);
    const int64_t steps = (field ^ table.sign) - table.sign - (zeros ? zeros[entry] : table.middle);
    taken[at] = T(float(steps) * float(scales[entry]));
  }
}
