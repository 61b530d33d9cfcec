#include "cuda/gpu.hpp"

namespace tenon::cuda {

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

CurrentDevice::CurrentDevice(int index) noexcept : index_(index), previous_(index) {
  cudaGetDevice(&previous_);
  if (previous_ != index_) {
    cudaSetDevice(index_);
  }
}

CurrentDevice::~CurrentDevice() {
  if (previous_ != index_) {
    cudaSetDevice(previous_);
  }
}

cudaKernel_t Gpu::find_kernel(const char* source, const std::string& name) const {
  void* kernel = nullptr;
  sdk::detail::check(device_->find_kernel(device_->self, context_, source, name.c_str(), &kernel));
  return static_cast<cudaKernel_t>(kernel);
}

void Gpu::launch_with(cudaKernel_t kernel, const Grid& grid, const void* const* arguments) const {
  check(cudaLaunchKernel(kernel, grid.blocks, grid.threads, const_cast<void**>(arguments),
                         grid.shared_bytes, stream_),
        "launching a kernel");
}

}  // namespace tenon::cuda
