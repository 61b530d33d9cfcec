#pragma once

#include <shared_mutex>
#include <string>
#include <tenon/sdk/context.hpp>
#include <unordered_map>
#include <vector>

#include "handles.hpp"
#include "jit/disk_cache.hpp"

namespace tenon::cuda {

/// The kernels that a device has loaded. Compiling one holds up no other thread.
class KernelCache {
 public:
  KernelCache(const sdk::Context& ctx, int architecture);

  /// The kernel known by `key`. The first time, `describe()` gives its KernelSource.
  template <typename Describe>
  cudaKernel_t find(const sdk::Context& ctx, const std::string& key, const Describe& describe) {
    cudaKernel_t kernel = find_loaded(key);
    return kernel != nullptr ? kernel : load(key, image_of(ctx, describe()));
  }

 private:
  [[nodiscard]] cudaKernel_t find_loaded(const std::string& key);
  [[nodiscard]] KernelImage image_of(const sdk::Context& ctx, const KernelSource& source) const;
  cudaKernel_t load(const std::string& key, const KernelImage& image);

  int architecture_;
  DiskCache disk_;

  std::shared_mutex mutex_;
  std::vector<Owned<cudaLibrary_t, cudaLibraryUnload>> libraries_;
  std::unordered_map<std::string, cudaKernel_t> kernels_;
};

}  // namespace tenon::cuda
