#pragma once

#include <cuda_runtime_api.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <tenon/sdk/kernel.hpp>
#include <type_traits>

#include "cuda/interface.h"

namespace tenon::cuda {

inline constexpr int kWarpThreads = 32;
inline constexpr int kBlockThreads = 256;

/// The widest load or store of one thread.
inline constexpr int64_t kVectorBytes = 16;

[[noreturn, gnu::cold]] void throw_error(cudaError_t error, const char* action);

/// Ends the callback unless a call to CUDA succeeded. `action` is like "launching a kernel".
inline void check(cudaError_t error, const char* action) {
  if (error != cudaSuccess) [[unlikely]] {
    throw_error(error, action);
  }
}

/// The prelude's name for the type of a dtype's elements, such as "Float16".
std::string_view type_name(sdk::DType dtype);

constexpr int64_t ceil_divide(int64_t count, int64_t group) { return (count + group - 1) / group; }

inline bool is_aligned(const void* address, int64_t bytes) {
  return reinterpret_cast<uintptr_t>(address) % bytes == 0;
}

/// Makes a GPU the calling thread's current one for a scope, and then restores the host's choice.
/// Unlike a pair of `cudaSetDevice`, it makes no context on the GPU that it goes back to.
/// Meanwhile the thread may wait and allocate without spoiling a capture of the host's.
class CurrentDevice {
 public:
  explicit CurrentDevice(int index) noexcept;
  CurrentDevice(const CurrentDevice&) = delete;
  CurrentDevice& operator=(const CurrentDevice&) = delete;
  ~CurrentDevice();

  /// Fails unless a GPU is the current one. Once that has held, making it so cannot fail.
  static void require(int index);

 private:
  bool has_pushed_ = false;
  cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
};

/// Whether memory can be allocated in the order of a stream.
bool has_memory_pools(int index);

/// The value of a plugin option that is true or false.
bool switch_option(const sdk::Context& ctx, const char* name, bool by_default);

/// Whether the option "cuda.capture" lets streams be captured. During a capture, a device-wide
/// synchronization fails in whatever thread makes it, so only the host can tell that it is safe.
inline bool allows_capture(const sdk::Context& ctx) {
  return switch_option(ctx, "cuda.capture", false);
}

/// The threads of a launch.
struct Grid {
  dim3 blocks;
  dim3 threads = kBlockThreads;
  size_t shared_bytes = 0;
};

/// A block count that CUDA accepts along x. A kernel that may need more must loop.
inline unsigned block_count(int64_t wanted) {
  return static_cast<unsigned>(std::clamp<int64_t>(wanted, 1, INT32_MAX));
}

/// A thread for each of `count` items, for a kernel that loops with `grid_stride`.
inline Grid grid_for(int64_t count) {
  constexpr int64_t kMostBlocks = int64_t{1} << 20;
  return {.blocks = block_count(std::min(ceil_divide(count, kBlockThreads), kMostBlocks))};
}

/// Where the bytes of a kernel's argument are. Types that are more than their bytes overload this.
template <typename Argument>
const void* argument_bytes(const Argument& argument) {
  static_assert(std::is_trivially_copyable_v<Argument>);
  return static_cast<const void*>(&argument);
}

/// Appends a template argument: a dtype as its element type, and anything else as text.
template <typename Argument>
void append_template_argument(std::string& name, const Argument& argument) {
  if constexpr (std::is_same_v<Argument, sdk::DType>) {
    name += type_name(argument);
  } else {
    using sdk::append_text;
    append_text(name, argument);
  }
}

/// A kernel's access to its GPU, which is the current one for as long as this lives.
class Gpu {
 public:
  explicit Gpu(const sdk::DeviceWorkContext& ctx)
      : Gpu(ctx.device_interface<TenonCudaDevice>(TENON_CUDA_INTERFACE), ctx, ctx.stream()) {}

  Gpu(const TenonCudaDevice& device, const sdk::Context& ctx, void* stream)
      : device_(&device),
        context_(ctx.raw_context()),
        stream_(static_cast<cudaStream_t>(stream)),
        current_(device.index) {}

  [[nodiscard]] const TenonCudaDevice& device() const { return *device_; }

  /// For work other than `launch`. Ask anew for each piece, as launches may be put off until then.
  [[nodiscard]] cudaStream_t stream() const;

  /// The kernel `name<arguments...>` of an embedded source, compiled on first use. The arguments
  /// are dtypes, numbers, bools or text.
  template <typename... Arguments>
  [[nodiscard]] cudaKernel_t kernel(const char* source, const char* name,
                                    const Arguments&... arguments) const {
    std::string instance = name;
    if constexpr (sizeof...(arguments) > 0) {
      instance += '<';
      ((append_template_argument(instance, arguments), instance += ','), ...);
      instance.back() = '>';
    }
    return find_kernel(source, instance);
  }

  /// Enqueues a kernel. Nothing converts the arguments: each must have its parameter's exact size.
  template <typename... Arguments>
  void launch(cudaKernel_t kernel, const Grid& grid, const Arguments&... arguments) const {
    const std::array<const void*, sizeof...(arguments)> addresses = {argument_bytes(arguments)...};
    launch_with(kernel, grid, addresses.data());
  }

  /// The same, given the address of each argument.
  void launch_with(cudaKernel_t kernel, const Grid& grid, const void* const* arguments) const;

 private:
  [[nodiscard]] cudaKernel_t find_kernel(const char* source, const std::string& name) const;

  const TenonCudaDevice* device_;
  TenonContext* context_;
  cudaStream_t stream_;
  CurrentDevice current_;
};

}  // namespace tenon::cuda
