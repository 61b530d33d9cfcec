#include "kernel_cache.hpp"

#include <mutex>
#include <utility>

namespace tenon::cuda {
namespace {

std::filesystem::path cache_folder(const sdk::Context& ctx) {
  const std::optional<std::string_view> chosen = ctx.option("cuda.cache");
  return chosen ? std::filesystem::path(*chosen) : DiskCache::default_folder();
}

}  // namespace

KernelCache::KernelCache(const sdk::Context& ctx, int architecture)
    : architecture_(architecture), disk_(cache_folder(ctx)) {}

cudaKernel_t KernelCache::find_loaded(const std::string& key) {
  const std::shared_lock lock(mutex_);
  const auto found = kernels_.find(key);
  return found == kernels_.end() ? nullptr : found->second;
}

KernelImage KernelCache::image_of(const sdk::Context& ctx, const KernelSource& source) const {
  const std::string key = compilation_key(source, architecture_);
  if (std::optional<KernelImage> stored = disk_.find(key)) {
    return *std::move(stored);
  }

  ctx.log(sdk::LogLevel::debug, "NVRTC compiles " + source.names.front());
  KernelImage image = compile(source, architecture_);
  disk_.store(key, image);
  return image;
}

cudaKernel_t KernelCache::load(const std::string& key, const KernelImage& image) {
  cudaLibrary_t library = nullptr;
  check(cudaLibraryLoadData(&library, image.code.c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0),
        "loading a kernel");
  Owned<cudaLibrary_t, cudaLibraryUnload> owned(library);

  cudaKernel_t kernel = nullptr;
  check(cudaLibraryGetKernel(&kernel, library, image.symbols.at(0).c_str()), "loading a kernel");

  // If another thread has loaded the same kernel meanwhile, its copy is the one that is used.
  const std::scoped_lock lock(mutex_);
  libraries_.push_back(std::move(owned));
  return kernels_.emplace(key, kernel).first->second;
}

}  // namespace tenon::cuda
