/// Turns an index that may count from the end into one from 0 up to `size`, or reports it.
inline bool normalize_index(Faults* faults, int64_t& index, int64_t size) {
  if (index < -size || index >= size) {
    report_fault(faults, "index {} is out of range for size {}", index, size);
    return false;
  }
  index += index < 0 ? size : 0;
  return true;
}

/// An axis of `x` that an index chooses a place on.
struct IndexedAxis {
  int64_t size;
  int64_t stride;
};

/// Walks the output, with `x` and `indices` as operands. A pick has `kDepth` indices, `index_step`
/// apart. One that is out of range gives zeros.
template <typename T, typename Integer, int kWidth, int kDepth, typename Places>
__global__ void gather(Places places, Array<IndexedAxis, kDepth> axes, int64_t index_step,
                       const T* __restrict__ x, const Integer* __restrict__ indices,
                       T* __restrict__ picked, Faults* faults) {
  using Index = typename Places::Index;
  for (Index place = grid_start<Index>(); place < Index(places.count);
       place += grid_stride<Index>()) {
    const auto at = places.offsets(place);

    int64_t offset = at[0];
    bool is_valid = true;
#pragma unroll
    for (int axis = 0; axis < kDepth; ++axis) {
      int64_t index = indices[at[1] + (axis * index_step)];
      is_valid = is_valid && normalize_index(faults, index, axes[axis].size);
      offset += is_valid ? index * axes[axis].stride : 0;
    }
    store_pack(picked + (place * kWidth),
               is_valid ? load_pack<kWidth>(x + offset) : Pack<T, kWidth>{});
  }
}

/// Walks (outer, index, inner), with `sums`, `indices` and `updates` as operands.
template <typename T, typename Integer, typename Places>
__global__ void scatter_add(Places places, IndexedAxis axis, T* sums,
                            const Integer* __restrict__ indices, const T* __restrict__ updates,
                            Faults* faults) {
  using Index = typename Places::Index;
  for (Index place = grid_start<Index>(); place < Index(places.count);
       place += grid_stride<Index>()) {
    const auto at = places.offsets(place);
    int64_t index = indices[at[1]];
    if (normalize_index(faults, index, axis.size)) {
      atomicAdd(sums + at[0] + (index * axis.stride), updates[at[2]]);
    }
  }
}

/// For elements that are too small for atomics: walks (outer, inner), and takes the indices in
/// turn.
template <typename T, typename Integer, typename Places>
__global__ void scatter_add_in_turn(Places places, IndexedAxis axis, T* sums,
                                    const Integer* __restrict__ indices,
                                    const T* __restrict__ updates, Faults* faults,
                                    int64_t index_count) {
  for (int64_t place = grid_start(); place < places.count; place += grid_stride()) {
    const auto at = places.offsets(place);
    for (int64_t turn = 0; turn < index_count; ++turn) {
      int64_t index = indices[turn];
      if (normalize_index(faults, index, axis.size)) {
        sums[at[0] + (index * axis.stride)] += updates[at[1] + (turn * axis.stride)];
      }
    }
  }
}
