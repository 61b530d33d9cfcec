#include <cub/device/device_scan.cuh>

#include "running_sums.hpp"

namespace tenon::reduce {

cudaError_t running_sums(void* scratch, size_t& scratch_bytes, const uint64_t* words,
                         uint64_t* totals, int64_t count, cudaStream_t stream) {
  return cub::DeviceScan::InclusiveSum(scratch, scratch_bytes, words, totals, count, stream);
}

}  // namespace tenon::reduce
