// Copies between tensors of any strides. In each walk, operand 0 is read and operand 1 written.

/// Moves `kWidth` neighbours at a time. With `kRepeats` they all come from one element.
template <typename T, int kWidth, bool kRepeats, typename Places>
__global__ void copy_packs(Places places, const T* __restrict__ from, T* __restrict__ to) {
  using Index = typename Places::Index;
  for (Index place = grid_start<Index>(); place < Index(places.count);
       place += grid_stride<Index>()) {
    const auto at = places.offsets(place);

    Pack<T, kWidth> pack;
    if constexpr (kRepeats) {
      const T element = from[at[0]];
#pragma unroll
      for (int lane = 0; lane < kWidth; ++lane) {
        pack[lane] = element;
      }
    } else {
      pack = load_pack<kWidth>(from + at[0]);
    }
    store_pack(to + at[1], pack);
  }
}

/// Transposes matrices of `rows` by `columns` through shared memory, so that both reads and writes
/// run along rows. A block moves one square tile.
template <typename T, int kWidth, int kSide, int kThreads, typename Matrices>
__global__ void __launch_bounds__(kThreads)
    transpose_tiles(Matrices matrices, const T* __restrict__ from, T* __restrict__ to, int64_t rows,
                    int64_t columns, int64_t from_stride, int64_t to_stride) {
  constexpr int kPacksAcross = kSide / kWidth;
  constexpr int kLinesAtOnce = kThreads / kPacksAcross;
  constexpr int kPasses = kSide / kLinesAtOnce;

  // The padding puts the elements of a column into different banks.
  __shared__ T tile[kSide][kSide + (sizeof(T) < 4 ? 4 / sizeof(T) : 1)];

  const auto tiles_down = uint32_t((rows + kSide - 1) / kSide);
  const auto tiles_across = uint32_t((columns + kSide - 1) / kSide);
  const uint32_t strip = blockIdx.x / tiles_down;
  const int64_t top = int64_t{blockIdx.x % tiles_down} * kSide;
  const int64_t left = int64_t{strip % tiles_across} * kSide;
  const int height = min(int64_t{kSide}, rows - top);
  const int width = min(int64_t{kSide}, columns - left);

  const auto at = matrices.offsets(strip / tiles_across);
  const int line = threadIdx.x / kPacksAcross;
  const int along = threadIdx.x % kPacksAcross * kWidth;
  from += at[0] + ((top + line) * from_stride) + left + along;
  to += at[1] + ((left + line) * to_stride) + top + along;

  Pack<T, kWidth> packs[kPasses] = {};
#pragma unroll
  for (int pass = 0; pass < kPasses; ++pass) {
    if (line + (pass * kLinesAtOnce) < height && along < width) {
      packs[pass] = load_pack<kWidth>(from + (pass * kLinesAtOnce * from_stride));
    }
  }
#pragma unroll
  for (int pass = 0; pass < kPasses; ++pass) {
#pragma unroll
    for (int lane = 0; lane < kWidth; ++lane) {
      tile[line + (pass * kLinesAtOnce)][along + lane] = packs[pass][lane];
    }
  }
  __syncthreads();

#pragma unroll
  for (int pass = 0; pass < kPasses; ++pass) {
    Pack<T, kWidth> pack;
#pragma unroll
    for (int lane = 0; lane < kWidth; ++lane) {
      pack[lane] = tile[along + lane][line + (pass * kLinesAtOnce)];
    }
    if (line + (pass * kLinesAtOnce) < width && along < height) {
      store_pack(to + (pass * kLinesAtOnce * to_stride), pack);
    }
  }
}
