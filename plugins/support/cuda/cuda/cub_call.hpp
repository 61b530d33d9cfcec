#pragma once

#include <cstddef>
#include <tenon/sdk/kernel.hpp>

#include "cuda/gpu.hpp"

namespace tenon::cuda {

// A `call` is one of CUB's algorithms, as `cudaError_t(void* scratch, size_t& bytes,
// cudaStream_t)`. CUB reports the thread's last error as its own, so both functions first drop any
// that is left.

/// The scratch memory that a call needs. Declines on a GPU for which nvcc left no code that the
/// driver can load.
template <typename Call>
size_t cub_scratch_bytes(const sdk::PrepareContext& ctx, const Call& call) {
  const Gpu gpu(ctx);
  size_t bytes = 0;
  cudaGetLastError();
  if (const cudaError_t error = call(nullptr, bytes, gpu.stream()); error != cudaSuccess) {
    ctx.log(sdk::LogLevel::info, sdk::to_text("CUB is not used: ", cudaGetErrorString(error)));
    sdk::decline();
  }
  return bytes;
}

/// Enqueues a call. `scratch` may have any alignment.
template <typename Call>
void enqueue_cub(const Gpu& gpu, void* scratch, size_t bytes, const Call& call) {
  cudaGetLastError();
  check(call(scratch, bytes, gpu.stream()), "launching CUB's kernels");
}

}  // namespace tenon::cuda
