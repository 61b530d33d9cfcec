// What comes before and after the radix sort of a lane, whose elements are `stride` apart. `Bits`
// is the unsigned type of an element's size.

template <typename Bits, typename Key>
__global__ void make_pairs(const Bits* __restrict__ lane, int64_t stride, int64_t length,
                           tenon::sort::KeyMapping mapping, Key* __restrict__ keys,
                           uint32_t* __restrict__ order) {
  for (int64_t index = grid_start(); index < length; index += grid_stride()) {
    keys[index] = Key(mapping.key(lane[index * stride]));
    order[index] = uint32_t(index);
  }
}

template <typename Bits>
__global__ void write_first(const Bits* __restrict__ lane, int64_t stride, int64_t k,
                            const uint32_t* __restrict__ order, Bits* __restrict__ values,
                            int64_t* __restrict__ indices) {
  for (int64_t place = grid_start(); place < k; place += grid_stride()) {
    const int64_t index = order[place];
    values[place * stride] = lane[index * stride];
    indices[place * stride] = index;
  }
}
