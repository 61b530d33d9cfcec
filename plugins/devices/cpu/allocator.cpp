#include "allocator.hpp"

#include <tenon/abi.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdlib>
#include <iterator>
#include <tenon/sdk/failure.hpp>
#include <utility>

namespace tenon::cpu {
namespace {

constexpr uint64_t kSmallBytes = uint64_t{32} << 10U;
constexpr uint64_t kThreadCacheBytes = uint64_t{1} << 20U;
constexpr uint64_t kAddressableBytes = uint64_t{1} << 56U;
constexpr size_t kMaxCachedBlocks = 512;

/// More large blocks than one run of a model asks for.
constexpr int kRequestsUntilStale = 1024;

constexpr uint64_t kDwarfingRatio = 8;

struct SizeClass {
  uint64_t index;
  uint64_t bytes;
};

/// Sixteen classes to each doubling, but never closer than the alignment.
constexpr SizeClass size_class_of(uint64_t bytes) {
  const uint64_t last_unit = (bytes - 1) / TENON_ALIGNMENT;
  const uint64_t shift = std::bit_width(last_unit >> 5U);
  const uint64_t step = last_unit >> shift;
  return {.index = (shift * 16) + step, .bytes = ((step + 1) << shift) * TENON_ALIGNMENT};
}

[[noreturn]] void out_of_memory(uint64_t bytes) {
  throw sdk::Failure(TENON_OUT_OF_MEMORY,
                     sdk::to_text("out of memory: the system has no block of ", bytes, " bytes"));
}

/// One thread's small blocks. It has no destructor, so that it costs no guard to reach, and still
/// works for tensors that are freed while the thread ends.
class ThreadCache {
 public:
  /// Null if there is none.
  void* take(SizeClass size) {
    FreeBlock* block = lists_[size.index];
    if (block != nullptr) {
      lists_[size.index] = block->next;
      bytes_ -= size.bytes;
    }
    return block;
  }

  void give(void* memory, SizeClass size) {
    if (bytes_ + size.bytes > capacity_ && !make_room()) [[unlikely]] {
      std::free(memory);
      return;
    }
    lists_[size.index] = new (memory) FreeBlock{lists_[size.index]};
    bytes_ += size.bytes;
  }

  void clear() {
    for (FreeBlock*& list : lists_) {
      while (list != nullptr) {
        std::free(std::exchange(list, list->next));
      }
    }
    bytes_ = 0;
  }

 private:
  struct FreeBlock {
    FreeBlock* next;
  };

  /// Empties the cache for good when its thread ends.
  struct Closer {
    ThreadCache* cache;

    ~Closer() {
      cache->clear();
      cache->capacity_ = 0;
      cache->is_closed_ = true;
    }
  };

  /// A full cache starts afresh, so that sizes no longer in use cannot crowd out the rest.
  [[gnu::noinline]] bool make_room() {
    if (is_closed_) {
      return false;
    }
    thread_local const Closer closer{this};
    capacity_ = kThreadCacheBytes;
    clear();
    return true;
  }

  std::array<FreeBlock*, size_class_of(kSmallBytes).index + 1> lists_{};
  uint64_t bytes_ = 0;
  uint64_t capacity_ = 0;  ///< 0 until there is a Closer.
  bool is_closed_ = false;
};

constinit thread_local ThreadCache thread_cache;

}  // namespace

CachingAllocator::CachingAllocator(uint64_t cache_bytes) : capacity_(cache_bytes) {
  blocks_.reserve(kMaxCachedBlocks);
}

void* CachingAllocator::allocate(uint64_t bytes) {
  if (bytes > kAddressableBytes) {
    out_of_memory(bytes);
  }

  const SizeClass size = size_class_of(bytes);
  void* memory = bytes <= kSmallBytes ? thread_cache.take(size) : take_cached(size.bytes);
  if (memory == nullptr) {
    memory = allocate_fresh(size.bytes);
  }
  if (memory == nullptr) {
    out_of_memory(bytes);
  }
  return memory;
}

void CachingAllocator::deallocate(void* memory, uint64_t bytes) noexcept {
  const SizeClass size = size_class_of(bytes);
  if (bytes <= kSmallBytes) {
    thread_cache.give(memory, size);
  } else {
    cache({.memory = memory, .bytes = size.bytes});
  }
}

void CachingAllocator::trim() noexcept {
  thread_cache.clear();

  std::unique_lock lock(mutex_);
  while (!blocks_.empty()) {
    evict(lock, blocks_.begin());
  }
}

void* CachingAllocator::allocate_fresh(uint64_t bytes) {
  if (void* memory = system_.allocate(bytes)) {
    return memory;
  }
  trim();
  return system_.allocate(bytes);
}

void* CachingAllocator::take_cached(uint64_t bytes) {
  std::unique_lock lock(mutex_);
  const uint64_t index = size_class_of(bytes).index;
  asked_[index] = true;
  recurring_[index] = returned_[index];
  if (++request_count_ == kRequestsUntilStale) {
    evict_stale(lock);
  }

  // The newest is the likeliest to be in the processor's cache.
  const auto found = std::ranges::find(blocks_.rbegin(), blocks_.rend(), bytes, &Block::bytes);
  if (found == blocks_.rend()) {
    // Beside so large a block, the cache would raise the peak and save next to no time.
    const bool is_dwarfed = bytes / kDwarfingRatio > cached_bytes_;
    evict_if(lock, [&](const Block& block) {
      return is_dwarfed || !recurring_[size_class_of(block.bytes).index];
    });
    return nullptr;
  }

  void* memory = found->memory;
  blocks_.erase(std::next(found).base());
  cached_bytes_ -= bytes;
  return memory;
}

void CachingAllocator::cache(Block block) noexcept {
  if (block.bytes > capacity_) {
    SystemMemory::release(block.memory, block.bytes);
    return;
  }

  std::unique_lock lock(mutex_);
  while (blocks_.size() == kMaxCachedBlocks || cached_bytes_ + block.bytes > capacity_) {
    evict(lock, blocks_.begin());
  }
  blocks_.push_back(block);
  returned_[size_class_of(block.bytes).index] = true;
  cached_bytes_ += block.bytes;
}

void CachingAllocator::evict_stale(std::unique_lock<std::mutex>& lock) noexcept {
  static_assert(size_class_of(kAddressableBytes).index < kClassCount);
  request_count_ = 0;
  evict_if(lock, [asked = std::exchange(asked_, {})](const Block& block) {
    return !asked[size_class_of(block.bytes).index];
  });
}

template <typename Condition>
void CachingAllocator::evict_if(std::unique_lock<std::mutex>& lock,
                                const Condition& condition) noexcept {
  auto found = std::ranges::find_if(blocks_, condition);
  while (found != blocks_.end()) {
    evict(lock, found);
    found = std::ranges::find_if(blocks_, condition);
  }
}

void CachingAllocator::evict(std::unique_lock<std::mutex>& lock,
                             std::vector<Block>::iterator block) noexcept {
  const Block evicted = *block;
  blocks_.erase(block);
  cached_bytes_ -= evicted.bytes;

  lock.unlock();
  SystemMemory::release(evicted.memory, evicted.bytes);
  lock.lock();
}

}  // namespace tenon::cpu
