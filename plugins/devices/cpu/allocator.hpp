#pragma once

#include <bitset>
#include <cstdint>
#include <mutex>
#include <vector>

#include "system_memory.hpp"

namespace tenon::cpu {

/// Aligned host memory that is kept for reuse, since faulting in fresh pages costs more than most
/// kernels do. Sizes are rounded up to classes at most a sixteenth apart.
///
/// A small block goes to a list of the thread that frees it. Those lists take no lock, hold at most
/// 1 MiB per thread, and serve every allocator of the process. Larger blocks wait in this object,
/// for as long as their class is asked for: a tensor that keeps growing leaves no trail. Until a
/// class is asked for again they give way to any fresh block, as the weights do that kernels pack.
class CachingAllocator {
 public:
  /// Keeps at most `cache_bytes` of larger blocks.
  explicit CachingAllocator(uint64_t cache_bytes);

  CachingAllocator(const CachingAllocator&) = delete;
  CachingAllocator& operator=(const CachingAllocator&) = delete;
  ~CachingAllocator() { trim(); }

  /// Fails with TENON_OUT_OF_MEMORY if there is none even after trimming.
  void* allocate(uint64_t bytes);

  /// Takes the size that was asked for, on any thread.
  void deallocate(void* memory, uint64_t bytes) noexcept;

  /// Releases the larger blocks, and the calling thread's small ones.
  void trim() noexcept;

 private:
  static constexpr size_t kClassCount = 1024;

  struct Block {
    void* memory;
    uint64_t bytes;
  };

  void* allocate_fresh(uint64_t bytes);
  void* take_cached(uint64_t bytes);
  void cache(Block block) noexcept;

  /// Releases the blocks of the classes that nobody has asked for since it last ran.
  void evict_stale(std::unique_lock<std::mutex>& lock) noexcept;

  template <typename Condition>
  void evict_if(std::unique_lock<std::mutex>& lock, const Condition& condition) noexcept;

  /// Releases a block, outside the lock.
  void evict(std::unique_lock<std::mutex>& lock, std::vector<Block>::iterator block) noexcept;

  uint64_t capacity_;
  SystemMemory system_;
  std::mutex mutex_;
  std::vector<Block> blocks_;  ///< The oldest first.
  uint64_t cached_bytes_ = 0;

  /// The classes, and the number of blocks, that were asked for since the last look for stale ones.
  std::bitset<kClassCount> asked_;
  int request_count_ = 0;

  /// The classes of which a block has come back, and those that were asked for after that.
  std::bitset<kClassCount> returned_;
  std::bitset<kClassCount> recurring_;
};

}  // namespace tenon::cpu
