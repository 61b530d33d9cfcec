#include "cuda/gpu.hpp"

#include <cuda.h>
#include <dlfcn.h>

#include <map>
#include <mutex>

namespace tenon::cuda {
namespace {

/// What the runtime cannot do with contexts. The driver is not linked, as it may be missing.
class Contexts {
 public:
  /// The runtime unloads the driver at exit, which may be before the last device closes.
  Contexts() { dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE); }

  [[nodiscard]] bool is_current(int index) const {
    CUcontext context = nullptr;
    int current = -1;
    return is_whole_ && get_current_(&context) == CUDA_SUCCESS && context != nullptr &&
           cudaGetDevice(&current) == cudaSuccess && current == index;
  }

  /// Tells whether a GPU's primary context, which is the runtime's, is now the current one.
  bool push(int index) {
    CUcontext context = is_whole_ ? primary(index) : nullptr;
    return context != nullptr && push_(context) == CUDA_SUCCESS;
  }

  void pop() const {
    CUcontext context = nullptr;
    pop_(&context);
  }

 private:
  /// It is kept for good, as the runtime keeps it too.
  CUcontext primary(int index) {
    const std::scoped_lock lock(mutex_);
    CUcontext& context = primaries_[index];
    CUdevice device = 0;
    if (context == nullptr && get_device_(&device, index) == CUDA_SUCCESS) {
      retain_(&context, device);
    }
    return context;
  }

  template <typename Function>
  Function* find(const char* name) {
    constexpr unsigned kVersionOfSignatures = 12000;
    void* address = nullptr;
    cudaGetDriverEntryPointByVersion(name, &address, kVersionOfSignatures, cudaEnableDefault);
    is_whole_ = is_whole_ && address != nullptr;
    return reinterpret_cast<Function*>(address);
  }

  bool is_whole_ = true;
  CUresult (*get_current_)(CUcontext*) = find<CUresult(CUcontext*)>("cuCtxGetCurrent");
  CUresult (*push_)(CUcontext) = find<CUresult(CUcontext)>("cuCtxPushCurrent");
  CUresult (*pop_)(CUcontext*) = find<CUresult(CUcontext*)>("cuCtxPopCurrent");
  CUresult (*get_device_)(CUdevice*, int) = find<CUresult(CUdevice*, int)>("cuDeviceGet");
  CUresult (*retain_)(CUcontext*,
                      CUdevice) = find<CUresult(CUcontext*, CUdevice)>("cuDevicePrimaryCtxRetain");

  std::mutex mutex_;
  std::map<int, CUcontext> primaries_;
};

/// It is never destroyed, as a static runtime closes its devices very late.
Contexts& contexts() {
  static auto* const all = new Contexts();
  return *all;
}

}  // namespace

void throw_error(cudaError_t error, const char* action) {
  // Reading the error clears it, so that it is not blamed on a later call too.
  cudaGetLastError();

  const bool exhausted = error == cudaErrorMemoryAllocation;
  throw sdk::Failure(exhausted ? TENON_OUT_OF_MEMORY : TENON_DEVICE_ERROR,
                     sdk::to_text("CUDA failed while ", action, ": ", cudaGetErrorString(error)));
}

std::string_view type_name(sdk::DType dtype) {
  constexpr std::array<std::string_view, sdk::kDTypes.size() + 1> kNames = {
      "void",     "bool",     "int8_t",   "int16_t", "int32_t",  "int64_t", "uint8_t",
      "uint16_t", "uint32_t", "uint64_t", "Float16", "BFloat16", "float",   "double"};
  return kNames.at(static_cast<size_t>(dtype));
}

CurrentDevice::CurrentDevice(int index) noexcept
    : has_pushed_(!contexts().is_current(index) && contexts().push(index)) {
  cudaThreadExchangeStreamCaptureMode(&mode_);
}

CurrentDevice::~CurrentDevice() {
  cudaThreadExchangeStreamCaptureMode(&mode_);
  if (has_pushed_) {
    contexts().pop();
  }
}

void CurrentDevice::require(int index) {
  if (!contexts().is_current(index)) {
    throw sdk::Failure(TENON_DEVICE_ERROR,
                       sdk::to_text("CUDA has no context for GPU ", index,
                                    "\nIt may be out of memory, or reserved for another process."));
  }
}

bool has_memory_pools(int index) {
  int supported = 0;
  check(cudaDeviceGetAttribute(&supported, cudaDevAttrMemoryPoolsSupported, index),
        "asking for memory pools");
  return supported != 0;
}

bool switch_option(const sdk::Context& ctx, const char* name, bool by_default) {
  const std::string_view value = ctx.option(name).value_or(by_default ? "true" : "false");
  const bool on = value == "true" || value == "1";
  sdk::require(on || value == "false" || value == "0", "the option ", name,
               " must be true or false, but is '", value, "'");
  return on;
}

cudaStream_t Gpu::stream() const {
  sdk::detail::check(device_->flush(device_->self, context_));
  return stream_;
}

cudaKernel_t Gpu::find_kernel(const char* source, const std::string& name) const {
  void* kernel = nullptr;
  sdk::detail::check(device_->find_kernel(device_->self, context_, source, name.c_str(), &kernel));
  return static_cast<cudaKernel_t>(kernel);
}

void Gpu::launch_with(cudaKernel_t kernel, const Grid& grid, const void* const* arguments) const {
  const TenonCudaLaunch launch{.struct_size = sizeof(TenonCudaLaunch),
                               .shared_bytes = static_cast<uint32_t>(grid.shared_bytes),
                               .blocks = {grid.blocks.x, grid.blocks.y, grid.blocks.z},
                               .threads = {grid.threads.x, grid.threads.y, grid.threads.z},
                               .kernel = kernel,
                               .arguments = arguments,
                               .stream = stream_};
  sdk::detail::check(device_->launch(device_->self, context_, &launch));
}

}  // namespace tenon::cuda
