/// Owners of CUDA's resources. A release cannot fail in any way that a caller could mend.
#pragma once

#include <cuda_runtime_api.h>

#include <memory>
#include <type_traits>

#include "cuda/gpu.hpp"

namespace tenon::cuda {

template <auto kRelease>
struct Releaser {
  void operator()(auto* handle) const noexcept { kRelease(handle); }
};

template <typename Handle, auto kRelease>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Releaser<kRelease>>;

using OwnedStream = Owned<cudaStream_t, cudaStreamDestroy>;
using OwnedEvent = Owned<cudaEvent_t, cudaEventDestroy>;
using OwnedPinnedMemory = Owned<void*, cudaFreeHost>;

/// With cudaStreamDefault it keeps order with the legacy default stream, in both directions.
inline OwnedStream make_stream(unsigned flags) {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, flags), "making a stream");
  return OwnedStream(stream);
}

inline OwnedEvent make_event() {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "making an event");
  return OwnedEvent(event);
}

/// Host memory that the GPU can reach, at the same address.
inline OwnedPinnedMemory make_pinned_memory(size_t bytes) {
  void* memory = nullptr;
  check(cudaHostAlloc(&memory, bytes, cudaHostAllocMapped), "pinning host memory");
  return OwnedPinnedMemory(memory);
}

}  // namespace tenon::cuda
