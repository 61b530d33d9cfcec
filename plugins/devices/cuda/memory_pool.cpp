#include "memory_pool.hpp"

#include <new>

namespace tenon::cuda {
namespace {

constexpr uint64_t kLargestListedBlock = uint64_t{8} << 20;
constexpr uint64_t kMostListedBytes = uint64_t{256} << 20;

// What CUDA rounds every block up to.
constexpr uint64_t kGranule = 512;

}  // namespace

MemoryPool::MemoryPool(int index, cudaStream_t stream) : index_(index), stream_(stream) {
  if (!has_memory_pools(index)) {
    return;
  }

  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location = {.type = cudaMemLocationTypeDevice, .id = index};

  cudaMemPool_t pool = nullptr;
  check(cudaMemPoolCreate(&pool, &properties), "making a memory pool");
  pool_.reset(pool);

  uint64_t kept_bytes = UINT64_MAX;
  check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &kept_bytes),
        "making a memory pool");
}

MemoryPool::~MemoryPool() { trim(); }

void* MemoryPool::allocate(uint64_t bytes) {
  void* memory = take_listed(bytes);
  if (memory != nullptr) {
    return memory;
  }

  const CurrentDevice current(index_);
  cudaError_t error = take_new(&memory, bytes);
  if (error == cudaErrorMemoryAllocation) {
    cudaGetLastError();
    trim();
    error = take_new(&memory, bytes);
  }
  if (error != cudaSuccess) {
    throw_error(error, sdk::to_text("allocating ", bytes, " bytes").c_str());
  }
  return memory;
}

void MemoryPool::deallocate(void* memory, uint64_t bytes) noexcept {
  const auto free_now = [&] {
    const CurrentDevice current(index_);
    give_back(memory);
  };
  if (bytes > kLargestListedBlock && pool_ != nullptr) {
    free_now();
    return;
  }

  try {
    add_to_list(memory, bytes);
  } catch (const std::bad_alloc&) {
    free_now();
  }
}

void MemoryPool::trim() noexcept {
  {
    const std::scoped_lock lock(mutex_);
    empty_lists();
  }

  if (pool_ == nullptr) {
    return;
  }

  // The pool keeps a block until it has seen the stream pass its release.
  const CurrentDevice current(index_);
  cudaStreamSynchronize(stream_);
  cudaMemPoolTrimTo(pool_.get(), 0);
}

cudaError_t MemoryPool::take_new(void** memory, uint64_t bytes) {
  return pool_ != nullptr ? cudaMallocFromPoolAsync(memory, bytes, pool_.get(), stream_)
                          : cudaMalloc(memory, bytes);
}

void MemoryPool::give_back(void* memory) noexcept {
  if (pool_ != nullptr) {
    cudaFreeAsync(memory, stream_);
  } else {
    cudaStreamSynchronize(stream_);
    cudaFree(memory);
  }
}

void* MemoryPool::take_listed(uint64_t bytes) {
  const std::scoped_lock lock(mutex_);
  const auto list = lists_.find(bytes);
  if (list == lists_.end() || list->second.empty()) {
    return nullptr;
  }

  void* memory = list->second.back();
  list->second.pop_back();
  listed_bytes_ -= std::max(bytes, kGranule);
  return memory;
}

void MemoryPool::add_to_list(void* memory, uint64_t bytes) {
  const std::scoped_lock lock(mutex_);
  if (listed_bytes_ > kMostListedBytes) {
    // Most of the blocks have sizes that are no longer asked for. The others soon come back.
    empty_lists();
  }
  lists_[bytes].push_back(memory);
  listed_bytes_ += std::max(bytes, kGranule);
}

void MemoryPool::empty_lists() noexcept {
  const CurrentDevice current(index_);
  for (const auto& [bytes, blocks] : lists_) {
    for (void* memory : blocks) {
      give_back(memory);
    }
  }
  lists_.clear();
  listed_bytes_ = 0;
}

}  // namespace tenon::cuda
