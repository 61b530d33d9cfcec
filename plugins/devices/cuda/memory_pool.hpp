#pragma once

#include <cstdint>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "handles.hpp"

namespace tenon::cuda {

/// The device memory of one stream. A freed block is reused at once, as all work on it is in order.
///
/// CUDA's own pool holds the memory. A call to it costs about as much as a launch, so small blocks
/// wait in lists in front of it. They keep their exact size, which lets a sanitizer see their ends.
/// On a GPU without pools, blocks of every size do, as freeing one waits for the stream.
class MemoryPool {
 public:
  MemoryPool(int index, cudaStream_t stream);
  MemoryPool(const MemoryPool&) = delete;
  MemoryPool& operator=(const MemoryPool&) = delete;
  ~MemoryPool();

  [[nodiscard]] void* allocate(uint64_t bytes);
  void deallocate(void* memory, uint64_t bytes) noexcept;

  /// Gives all unused memory back to the driver.
  void trim() noexcept;

 private:
  cudaError_t take_new(void** memory, uint64_t bytes);
  void give_back(void* memory) noexcept;
  [[nodiscard]] void* take_listed(uint64_t bytes);
  void add_to_list(void* memory, uint64_t bytes);
  void empty_lists() noexcept;

  int index_;
  cudaStream_t stream_;
  Owned<cudaMemPool_t, cudaMemPoolDestroy> pool_;  ///< Null if the GPU has none.

  std::mutex mutex_;
  std::unordered_map<uint64_t, std::vector<void*>> lists_;
  uint64_t listed_bytes_ = 0;
};

}  // namespace tenon::cuda
