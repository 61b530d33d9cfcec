#include <cub/device/device_radix_sort.cuh>

#include "sort_pairs.hpp"

namespace tenon::sort {
namespace {

template <typename Key>
cudaError_t sort_by(void* scratch, size_t& scratch_bytes, Pairs& pairs, cudaStream_t stream) {
  cub::DoubleBuffer<Key> keys(static_cast<Key*>(pairs.keys), static_cast<Key*>(pairs.spare_keys));
  cub::DoubleBuffer<uint32_t> order(pairs.order, pairs.spare_order);
  const cudaError_t error = cub::DeviceRadixSort::SortPairs(scratch, scratch_bytes, keys, order,
                                                            pairs.count, 0, pairs.key_bits, stream);
  pairs.order = order.Current();
  pairs.spare_order = order.Alternate();
  return error;
}

}  // namespace

cudaError_t sort_pairs(void* scratch, size_t& scratch_bytes, Pairs& pairs, cudaStream_t stream) {
  return pairs.key_bits <= 32 ? sort_by<uint32_t>(scratch, scratch_bytes, pairs, stream)
                              : sort_by<uint64_t>(scratch, scratch_bytes, pairs, stream);
}

}  // namespace tenon::sort
