/// A running total cannot be summed as a tree, so it gets more digits instead.
template <typename T>
using Total = Either<kIsFloat<T>, double, uint64_t>;

/// A tensor as (outer, length, inner), with the middle axis cut into chunks.
struct Chunks {
  int64_t outer;
  int64_t length;
  int64_t inner;
  int64_t per_lane;
  int64_t chunk_length;
};

/// A team of `kTeam` threads, one or a warp, runs through each chunk.
///
/// With `totals`, it writes the running totals, going on from the preceding chunk's entry in
/// `chunk_totals`. Without, it writes the chunk's sum there. That is (outer, per_lane, inner).
template <typename T, int kTeam>
__global__ void cumsum(Chunks chunks, const T* __restrict__ x, T* __restrict__ totals,
                       Total<T>* __restrict__ chunk_totals) {
  const int member = threadIdx.x % kTeam;
  const int64_t count = chunks.outer * chunks.per_lane * chunks.inner;

  for (int64_t task = grid_start() / kTeam; task < count; task += grid_stride() / kTeam) {
    const int64_t chunk = task / chunks.inner % chunks.per_lane;
    const int64_t outer = task / chunks.inner / chunks.per_lane;
    const int64_t first = (outer * chunks.length * chunks.inner) + (task % chunks.inner);
    const int64_t end = min((chunk + 1) * chunks.chunk_length, chunks.length);

    Total<T> carried = totals != nullptr && chunk > 0 ? chunk_totals[task - chunks.inner] : 0;
#pragma unroll 4
    for (int64_t start = chunk * chunks.chunk_length; start < end; start += kTeam) {
      const bool is_inside = start + member < end;
      const int64_t offset = first + ((start + member) * chunks.inner);

      Total<T> total = is_inside ? convert<Total<T>>(x[offset]) : 0;
#pragma unroll
      for (int distance = 1; distance < kTeam; distance *= 2) {
        const Total<T> earlier = __shfl_up_sync(kWholeWarp, total, distance);
        total += member >= distance ? earlier : 0;
      }

      if (totals != nullptr && is_inside) {
        totals[offset] = convert<T>(carried + total);
      }
      carried += kTeam == 1 ? total : __shfl_sync(kWholeWarp, total, kTeam - 1);
    }

    if (totals == nullptr && member == 0) {
      chunk_totals[task] = carried;
    }
  }
}
