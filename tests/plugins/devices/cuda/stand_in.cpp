#include "stand_in.hpp"

#include <array>
#include <cstdlib>
#include <cstring>
#include <map>
#include <tuple>
#include <utility>

tenon::test::StandIn& tenon::test::stand_in() {
  static StandIn state;
  return state;
}

namespace {

using tenon::test::stand_in;
using tenon::test::StandIn;

/// What stands between the angle brackets of a launch.
thread_local std::tuple<dim3, dim3, size_t, cudaStream_t> pending_launch;

template <typename T>
cudaError_t answer(T* place, T value) {
  *place = value;
  return cudaSuccess;
}

/// A handle points to the index of the GPU that it was made on.
template <typename Handle>
cudaError_t make_handle(Handle* handle) {
  static std::array<int, StandIn::kGpus> indices = {0, 1, 2};
  return answer(handle, reinterpret_cast<Handle>(&indices.at(stand_in().current_gpu)));
}

cudaError_t allocate_zeros(void** memory, size_t bytes) {
  constexpr size_t kAlignment = 256;
  if (posix_memalign(memory, kAlignment, bytes) != 0) {
    return cudaErrorMemoryAllocation;
  }
  return cudaMemsetAsync(*memory, 0, bytes, nullptr);
}

struct PoolBlock {
  size_t bytes;
  int gpu;
};

/// By their addresses. It is never destroyed, as a static runtime frees memory very late.
std::map<uintptr_t, PoolBlock>& pool_blocks() {
  static auto* const blocks = new std::map<uintptr_t, PoolBlock>();
  return *blocks;
}

/// The GPU in whose pool some memory lies, or else -1.
int pool_of(const void* memory) {
  const auto address = reinterpret_cast<uintptr_t>(memory);
  auto block = pool_blocks().upper_bound(address);
  if (block == pool_blocks().begin()) {
    return -1;
  }
  --block;
  return address - block->first < block->second.bytes ? block->second.gpu : -1;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): NVIDIA named them first.

cudaError_t cudaDriverGetVersion(int* version) {
  return answer(version, stand_in().has_driver ? CUDART_VERSION : 0);
}
cudaError_t cudaGetDeviceCount(int* count) { return answer(count, StandIn::kGpus); }
cudaError_t cudaGetDevice(int* index) { return answer(index, stand_in().current_gpu); }
cudaError_t cudaSetDevice(int index) { return answer(&stand_in().current_gpu, index); }
cudaError_t cudaGetLastError() { return std::exchange(stand_in().last_error, cudaSuccess); }
cudaError_t cudaPeekAtLastError() { return stand_in().last_error; }

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int) {
  switch (attribute) {
    case cudaDevAttrComputeCapabilityMajor:
      return answer(value, 9);
    case cudaDevAttrMultiProcessorCount:
      return answer(value, 132);
    case cudaDevAttrMaxGridDimX:
      return answer(value, INT32_MAX);
    default:
      return answer(value, 0);
  }
}

cudaError_t cudaMalloc(void** memory, size_t bytes) { return allocate_zeros(memory, bytes); }
cudaError_t cudaHostAlloc(void** memory, size_t bytes, unsigned) {
  return allocate_zeros(memory, bytes);
}
cudaError_t cudaMallocFromPoolAsync(void** memory, size_t bytes, cudaMemPool_t pool, cudaStream_t) {
  const cudaError_t error = allocate_zeros(memory, bytes);
  if (error == cudaSuccess) {
    pool_blocks()[reinterpret_cast<uintptr_t>(*memory)] = {bytes, *reinterpret_cast<int*>(pool)};
  }
  return error;
}
cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* memory) {
  attributes->device = pool_of(memory);
  return answer(&attributes->type,
                attributes->device < 0 ? cudaMemoryTypeUnregistered : cudaMemoryTypeDevice);
}
cudaError_t cudaMallocAsync(void** memory, size_t bytes, cudaStream_t) {
  return allocate_zeros(memory, bytes);
}
cudaError_t cudaFree(void* memory) {
  pool_blocks().erase(reinterpret_cast<uintptr_t>(memory));
  std::free(memory);
  return cudaSuccess;
}
cudaError_t cudaFreeHost(void* memory) { return cudaFree(memory); }
cudaError_t cudaFreeAsync(void* memory, cudaStream_t) { return cudaFree(memory); }

cudaError_t cudaMemPoolCreate(cudaMemPool_t* pool, const cudaMemPoolProps*) {
  return make_handle(pool);
}
cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t, cudaMemPoolAttr, void*) { return cudaSuccess; }
cudaError_t cudaMemPoolTrimTo(cudaMemPool_t, size_t) { return cudaSuccess; }
cudaError_t cudaMemPoolDestroy(cudaMemPool_t) { return cudaSuccess; }

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind,
                            cudaStream_t) {
  if (pool_of(to) >= 0 && pool_of(from) >= 0 && pool_of(to) != pool_of(from)) {
    return cudaErrorInvalidValue;
  }
  std::memmove(to, from, bytes);
  return cudaSuccess;
}
cudaError_t cudaMemcpyPeerAsync(void* to, int to_gpu, const void* from, int from_gpu, size_t bytes,
                                cudaStream_t) {
  if (pool_of(to) != to_gpu || pool_of(from) != from_gpu) {
    return cudaErrorInvalidValue;
  }
  std::memmove(to, from, bytes);
  return cudaSuccess;
}
cudaError_t cudaMemsetAsync(void* memory, int byte, size_t bytes, cudaStream_t) {
  std::memset(memory, byte, bytes);
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned) {
  return make_handle(stream);
}
cudaError_t cudaStreamGetDevice(cudaStream_t stream, int* index) {
  return answer(index, *reinterpret_cast<int*>(stream));
}
cudaError_t cudaStreamSynchronize(cudaStream_t) { return cudaSuccess; }
cudaError_t cudaStreamWaitEvent(cudaStream_t, cudaEvent_t, unsigned) { return cudaSuccess; }
cudaError_t cudaStreamDestroy(cudaStream_t) { return cudaSuccess; }

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned) { return make_handle(event); }
cudaError_t cudaEventRecord(cudaEvent_t, cudaStream_t) { return cudaSuccess; }
cudaError_t cudaEventSynchronize(cudaEvent_t) { return cudaSuccess; }
cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t, cudaEvent_t) {
  return answer(milliseconds, 1.0F);
}
cudaError_t cudaEventDestroy(cudaEvent_t) { return cudaSuccess; }

cudaError_t cudaLibraryLoadData(cudaLibrary_t* library, const void*, cudaJitOption*, void**,
                                unsigned, cudaLibraryOption*, void**, unsigned) {
  return make_handle(library);
}
cudaError_t cudaLibraryGetKernel(cudaKernel_t* kernel, cudaLibrary_t, const char*) {
  return make_handle(kernel);
}
cudaError_t cudaLibraryUnload(cudaLibrary_t) { return cudaSuccess; }

cudaError_t cudaLaunchKernel(const void*, dim3 blocks, dim3 threads, void**, size_t,
                             cudaStream_t stream) {
  const unsigned thread_count = threads.x * threads.y * threads.z;
  if (blocks.x == 0 || blocks.y == 0 || blocks.y > 65535 || thread_count == 0 ||
      thread_count > 1024) {
    return cudaErrorInvalidConfiguration;
  }
  if (stream == nullptr || *reinterpret_cast<int*>(stream) != stand_in().current_gpu) {
    return cudaErrorInvalidResourceHandle;
  }
  ++stand_in().launches;
  return cudaGetDevice(&stand_in().gpu_of_last_launch);
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void*) {
  *attributes = {};  // CUB reads them even after an error.
  if (stand_in().current_gpu == StandIn::kGpuWithoutNvccCode) {
    return cudaErrorNoKernelImageForDevice;
  }
  return answer(&attributes->ptxVersion, 90);
}
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, const void*, int,
                                                                   size_t, unsigned) {
  return answer(blocks, 2);
}

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): nvcc's code calls
// these.
extern "C" {

unsigned __cudaPushCallConfiguration(dim3 blocks, dim3 threads, size_t bytes, cudaStream_t stream) {
  pending_launch = {blocks, threads, bytes, stream};
  return 0;
}
cudaError_t __cudaPopCallConfiguration(dim3* blocks, dim3* threads, size_t* bytes, void* stream) {
  std::tie(*blocks, *threads, *bytes, *static_cast<cudaStream_t*>(stream)) = pending_launch;
  return cudaSuccess;
}
cudaError_t __cudaGetKernel(cudaKernel_t* kernel, const void*) { return make_handle(kernel); }
cudaError_t __cudaLaunchKernel(cudaKernel_t kernel, dim3 blocks, dim3 threads, void** arguments,
                               size_t bytes, cudaStream_t stream) {
  ++stand_in().nvcc_launches;
  return stand_in().last_error =
             cudaLaunchKernel(kernel, blocks, threads, arguments, bytes, stream);
}
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

cudaError_t cudaStreamBeginCapture(cudaStream_t, cudaStreamCaptureMode) { return cudaSuccess; }
cudaError_t cudaStreamEndCapture(cudaStream_t, cudaGraph_t* graph) { return make_handle(graph); }
cudaError_t cudaGraphInstantiate(cudaGraphExec_t* recording, cudaGraph_t, unsigned long long) {
  return make_handle(recording);
}
cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* recording, cudaGraph_t,
                                          unsigned long long) {
  return make_handle(recording);
}
cudaError_t cudaGraphLaunch(cudaGraphExec_t, cudaStream_t) {
  ++stand_in().replays;
  return cudaSuccess;
}
cudaError_t cudaGraphDestroy(cudaGraph_t) { return cudaSuccess; }
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t) { return cudaSuccess; }

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
