#pragma once

#include <cstddef>
#include <cstdint>
#include <mutex>

namespace tenon::cpu {

/// Fresh memory. Large blocks lie on huge pages, which fault in ten times faster and spare the
/// processor's address translation. They lie end to end, so that those smaller than a huge page, as
/// many weights are, gain too.
class SystemMemory {
 public:
  SystemMemory() = default;
  SystemMemory(const SystemMemory&) = delete;
  SystemMemory& operator=(const SystemMemory&) = delete;
  ~SystemMemory();

  /// Null if there is none. `bytes` is a multiple of the alignment.
  void* allocate(uint64_t bytes);

  /// Takes a block back, even after its source has gone.
  static void release(void* memory, uint64_t bytes) noexcept;

 private:
  void drop_spare() noexcept;

  std::mutex mutex_;

  // What is left of the last mapping.
  std::byte* spare_ = nullptr;
  uint64_t spare_bytes_ = 0;
};

}  // namespace tenon::cpu
