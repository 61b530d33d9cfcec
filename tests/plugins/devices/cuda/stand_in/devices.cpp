// The stand-in's GPUs and their contexts.

#include <cuda.h>

#include <map>
#include <string_view>
#include <utility>

#include "stand_in/driver.hpp"

using namespace tenon::test;
using driver::answer;

namespace {

/// A context points to the index of its GPU.
std::array<int, StandIn::kGpus> contexts = {0, 1, 2};

/// The calling thread's current contexts. It is trivial, as a static runtime ends very late.
constinit thread_local struct {
  std::array<int, 8> gpus;
  size_t depth;
} current{};

CUresult get_context(CUcontext* context) {
  *context = current.depth == 0
                 ? nullptr
                 : reinterpret_cast<CUcontext>(&contexts.at(current.gpus.at(current.depth - 1)));
  return CUDA_SUCCESS;
}

CUresult push_context(CUcontext context) {
  current.gpus.at(current.depth++) = *reinterpret_cast<int*>(context);
  return CUDA_SUCCESS;
}

CUresult pop_context(CUcontext* context) {
  get_context(context);
  --current.depth;
  return CUDA_SUCCESS;
}

CUresult get_device(CUdevice* device, int index) {
  *device = index;
  return CUDA_SUCCESS;
}

CUresult retain_context(CUcontext* context, CUdevice device) {
  stand_in().has_context.at(device) = true;
  *context = reinterpret_cast<CUcontext>(&contexts.at(device));
  return CUDA_SUCCESS;
}

}  // namespace

StandIn& tenon::test::stand_in() {
  static StandIn state;
  return state;
}

std::unique_lock<std::recursive_mutex> driver::lock() {
  static auto* const mutex = new std::recursive_mutex();
  return std::unique_lock(*mutex);
}

int driver::needed_gpu() {
  int index = 0;
  cudaGetDevice(&index);
  cudaSetDevice(index);
  return index;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): NVIDIA named them first.

cudaError_t cudaDriverGetVersion(int* version) {
  return answer(version, stand_in().has_driver ? CUDART_VERSION : 0);
}
cudaError_t cudaGetDeviceCount(int* count) { return answer(count, StandIn::kGpus); }
cudaError_t cudaGetDevice(int* index) {
  return answer(index, current.depth == 0 ? 0 : current.gpus.at(current.depth - 1));
}
cudaError_t cudaSetDevice(int index) {
  stand_in().has_context.at(index) = true;
  current.depth += current.depth == 0 ? 1 : 0;
  return answer(&current.gpus.at(current.depth - 1), index);
}
cudaError_t cudaGetLastError() { return std::exchange(stand_in().last_error, cudaSuccess); }
cudaError_t cudaPeekAtLastError() { return stand_in().last_error; }

cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function, unsigned,
                                             unsigned long long, cudaDriverEntryPointQueryResult*) {
  const std::map<std::string_view, void*> functions = {
      {"cuCtxGetCurrent", reinterpret_cast<void*>(get_context)},
      {"cuCtxPushCurrent", reinterpret_cast<void*>(push_context)},
      {"cuCtxPopCurrent", reinterpret_cast<void*>(pop_context)},
      {"cuDeviceGet", reinterpret_cast<void*>(get_device)},
      {"cuDevicePrimaryCtxRetain", reinterpret_cast<void*>(retain_context)}};
  return answer(function, functions.at(name));
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int index) {
  switch (attribute) {
    case cudaDevAttrComputeCapabilityMajor:
      return answer(value, kStandInModel.architecture / 10);
    case cudaDevAttrComputeCapabilityMinor:
      return answer(value, kStandInModel.architecture % 10);
    case cudaDevAttrMultiProcessorCount:
      return answer(value, kStandInModel.multiprocessors);
    case cudaDevAttrMemoryPoolsSupported:
      return answer(value, index == StandIn::kGpuWithoutNvccCode ? 0 : 1);
    case cudaDevAttrMaxGridDimX:
      return answer(value, INT32_MAX);
    default:
      return answer(value, 0);
  }
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
