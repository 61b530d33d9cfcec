#include "system_memory.hpp"

#include <sys/mman.h>
#include <tenon/abi.h>
#include <unistd.h>

#include <cstdlib>
#include <utility>

namespace tenon::cpu {
namespace {

constexpr uint64_t kHugePageBytes = uint64_t{2} << 20U;

/// Smaller blocks come from the C library.
constexpr uint64_t kMappedBytes = uint64_t{128} << 10U;

/// Blocks of up to a quarter of this share mappings of this size.
constexpr uint64_t kSharedMappingBytes = uint64_t{64} << 20U;

uint64_t in_whole_pages(uint64_t bytes) {
  const auto page = static_cast<uint64_t>(getpagesize());
  return (bytes + page - 1) / page * page;
}

/// A mapping that starts on a huge page, or null.
std::byte* map_huge_pages(uint64_t bytes) {
  void* mapping = mmap(nullptr, bytes + kHugePageBytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) {
    return nullptr;
  }

  const uint64_t lead = -reinterpret_cast<uintptr_t>(mapping) % kHugePageBytes;
  std::byte* memory = static_cast<std::byte*>(mapping) + lead;
  if (lead > 0) {
    munmap(mapping, lead);
  }
  munmap(memory + bytes, kHugePageBytes - lead);
  madvise(memory, bytes, MADV_HUGEPAGE);
  return memory;
}

}  // namespace

SystemMemory::~SystemMemory() { drop_spare(); }

void* SystemMemory::allocate(uint64_t bytes) {
  if (bytes < kMappedBytes) {
    return std::aligned_alloc(TENON_ALIGNMENT, bytes);
  }
  const uint64_t length = in_whole_pages(bytes);
  if (length > kSharedMappingBytes / 4) {
    return map_huge_pages(length);
  }

  const std::scoped_lock lock(mutex_);
  if (length > spare_bytes_) {
    drop_spare();
    spare_ = map_huge_pages(kSharedMappingBytes);
    if (spare_ == nullptr) {
      return map_huge_pages(length);
    }
    spare_bytes_ = kSharedMappingBytes;
  }
  spare_bytes_ -= length;
  return std::exchange(spare_, spare_ + length);
}

void SystemMemory::release(void* memory, uint64_t bytes) noexcept {
  if (bytes < kMappedBytes) {
    std::free(memory);
  } else {
    munmap(memory, bytes);
  }
}

void SystemMemory::drop_spare() noexcept {
  if (spare_bytes_ > 0) {
    munmap(spare_, std::exchange(spare_bytes_, 0));
  }
}

}  // namespace tenon::cpu
