#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>

namespace tenon::reduce {

/// Enqueues the running totals of `count` words, which wrap around. If `scratch` is null, it only
/// sets `scratch_bytes`.
cudaError_t running_sums(void* scratch, size_t& scratch_bytes, const uint64_t* words,
                         uint64_t* totals, int64_t count, cudaStream_t stream);

}  // namespace tenon::reduce
