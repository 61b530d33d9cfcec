/// A warp runs through each chunk of `x`. Without `coordinates` it counts the chunk's nonzero
/// elements into `columns`. With them it writes their coordinates, from the column given there on.
template <typename T>
__global__ void nonzero(const T* __restrict__ x, int64_t count, int64_t chunk_length,
                        int64_t* columns, int64_t* coordinates, int64_t column_count, int64_t rank,
                        Array<int64_t, 32> shape) {
  const int member = threadIdx.x % kWarpThreads;
  const int64_t chunk = grid_start() / kWarpThreads;
  const int64_t begin = chunk * chunk_length;
  const int64_t end = min(begin + chunk_length, count);
  if (begin >= count) {
    return;
  }

  int64_t column = coordinates != nullptr ? columns[chunk] : 0;
  for (int64_t start = begin; start < end; start += kWarpThreads) {
    const bool is_found = start + member < end && convert<bool>(x[start + member]);
    const unsigned found = __ballot_sync(kWholeWarp, is_found);

    if (coordinates != nullptr && is_found) {
      const int64_t own_column = column + __popc(found & ((1U << member) - 1));
      int64_t rest = start + member;
      for (int64_t axis = rank - 1; axis >= 0; --axis) {
        coordinates[(axis * column_count) + own_column] = rest % shape[axis];
        rest /= shape[axis];
      }
    }
    column += __popc(found);
  }

  if (coordinates == nullptr && member == 0) {
    columns[chunk] = column;
  }
}
