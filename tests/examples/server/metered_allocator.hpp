#pragma once

#include <atomic>
#include <cstdlib>
#include <tenon/core/runtime_options.hpp>

namespace server {

/// The server's own allocator, which knows how much Tenon holds.
class MeteredAllocator : public tenon::Allocator {
 public:
  void* allocate(size_t bytes, size_t alignment) override {
    void* memory = std::aligned_alloc(alignment, (bytes + alignment - 1) / alignment * alignment);
    bytes_in_use_ += memory != nullptr ? bytes : 0;
    return memory;
  }

  void deallocate(void* memory, size_t bytes) noexcept override {
    std::free(memory);
    bytes_in_use_ -= bytes;
  }

  [[nodiscard]] size_t bytes_in_use() const { return bytes_in_use_; }

 private:
  std::atomic<size_t> bytes_in_use_ = 0;
};

}  // namespace server
