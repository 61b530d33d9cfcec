// The stand-in's memory and copies.

#include <cstdlib>
#include <cstring>
#include <map>
#include <string>

#include "stand_in/driver.hpp"

using namespace tenon::test;
using driver::answer;

namespace {

constexpr int kPinned = -1;
constexpr int kPageable = -2;

struct Allocation {
  size_t bytes;
  int gpu;
};

/// By their addresses. It is never destroyed, as a static runtime frees memory very late.
std::map<uintptr_t, Allocation>& allocations() {
  static auto* const all = new std::map<uintptr_t, Allocation>();
  return *all;
}

cudaError_t allocate(void** memory, size_t bytes, int gpu) {
  constexpr size_t kAlignment = 256;
  constexpr size_t kCapacity = size_t{16} << 30;
  if (bytes > kCapacity || posix_memalign(memory, kAlignment, bytes) != 0) {
    return cudaErrorMemoryAllocation;
  }
  std::memset(*memory, kStandInModel.fresh_byte, bytes);

  const auto lock = driver::lock();
  allocations()[reinterpret_cast<uintptr_t>(*memory)] = {bytes, gpu};
  return cudaSuccess;
}

void release(void* memory) {
  const auto lock = driver::lock();
  allocations().erase(reinterpret_cast<uintptr_t>(memory));
  std::free(memory);
}

/// The GPU on which some memory lies, or else kPinned or kPageable.
int home_of(const void* memory) {
  const auto lock = driver::lock();
  const auto address = reinterpret_cast<uintptr_t>(memory);
  auto block = allocations().upper_bound(address);
  if (block == allocations().begin()) {
    return kPageable;
  }
  --block;
  return address - block->first < block->second.bytes ? block->second.gpu : kPageable;
}

bool has_pools(int gpu) { return gpu != StandIn::kGpuWithoutNvccCode; }

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): NVIDIA named them first.

cudaError_t cudaMalloc(void** memory, size_t bytes) {
  return allocate(memory, bytes, driver::needed_gpu());
}
cudaError_t cudaHostAlloc(void** memory, size_t bytes, unsigned) {
  driver::needed_gpu();
  return allocate(memory, bytes, kPinned);
}
cudaError_t cudaMallocAsync(void** memory, size_t bytes, cudaStream_t) {
  return has_pools(driver::needed_gpu()) ? cudaMalloc(memory, bytes) : cudaErrorNotSupported;
}
cudaError_t cudaMallocFromPoolAsync(void** memory, size_t bytes, cudaMemPool_t,
                                    cudaStream_t stream) {
  return cudaMallocAsync(memory, bytes, stream);
}

cudaError_t cudaFree(void* memory) {
  driver::finish_all();
  release(memory);
  return cudaSuccess;
}
cudaError_t cudaFreeHost(void* memory) { return cudaFree(memory); }
cudaError_t cudaFreeAsync(void* memory, cudaStream_t stream) {
  if (!has_pools(driver::needed_gpu())) {
    return cudaErrorNotSupported;
  }
  driver::enqueue(stream, [memory] { release(memory); });
  return cudaSuccess;
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* memory) {
  attributes->device = home_of(memory);
  return answer(&attributes->type,
                attributes->device < 0 ? cudaMemoryTypeUnregistered : cudaMemoryTypeDevice);
}

cudaError_t cudaMemPoolCreate(cudaMemPool_t* pool, const cudaMemPoolProps* properties) {
  return has_pools(properties->location.id)
             ? answer(pool, reinterpret_cast<cudaMemPool_t>(&stand_in()))
             : cudaErrorNotSupported;
}
cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t, cudaMemPoolAttr, void*) { return cudaSuccess; }
cudaError_t cudaMemPoolTrimTo(cudaMemPool_t, size_t) { return cudaSuccess; }
cudaError_t cudaMemPoolDestroy(cudaMemPool_t) {
  driver::needed_gpu();
  return cudaSuccess;
}

/// Pageable memory is read or written before this returns.
cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind,
                            cudaStream_t stream) {
  if (home_of(to) >= 0 && home_of(from) >= 0 && home_of(to) != home_of(from)) {
    return cudaErrorInvalidValue;
  }

  if (home_of(from) == kPageable) {
    driver::enqueue(stream, [to, staged = std::string(static_cast<const char*>(from), bytes)] {
      staged.copy(static_cast<char*>(to), staged.size());
    });
  } else {
    driver::enqueue(stream, [=] { std::memmove(to, from, bytes); });
  }
  return home_of(to) == kPageable ? cudaStreamSynchronize(stream) : cudaSuccess;
}
cudaError_t cudaMemcpyPeerAsync(void* to, int to_gpu, const void* from, int from_gpu, size_t bytes,
                                cudaStream_t stream) {
  if (home_of(to) != to_gpu || home_of(from) != from_gpu) {
    return cudaErrorInvalidValue;
  }
  driver::enqueue(stream, [=] { std::memmove(to, from, bytes); });
  return cudaSuccess;
}
cudaError_t cudaMemsetAsync(void* memory, int byte, size_t bytes, cudaStream_t stream) {
  driver::enqueue(stream, [=] { std::memset(memory, byte, bytes); });
  return cudaSuccess;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
