#pragma once

#include <cstddef>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <tenon/core/runtime_options.hpp>

namespace tenon::opctl::check {

/// Bytes that fill fresh memory and guards. They read as NaN or -1, and as a huge number.
inline constexpr std::byte kPoison{0xFF};
inline constexpr std::byte kOtherPoison{0x7B};

/// How many bytes guard each side of a buffer. It is a multiple of TENON_ALIGNMENT.
size_t guard_bytes_for(size_t bytes);

/// Gives out poisoned memory between guards, and notices when a guard is written to.
class GuardedAllocator : public Allocator {
 public:
  void* allocate(size_t bytes, size_t alignment) override;
  void deallocate(void* memory, size_t bytes) noexcept override;

  /// Sets the poison of the blocks to come.
  void set_poison(std::byte poison);

  /// Describes a write to a guard since the last call, if there was one.
  std::optional<std::string> take_damage();

 private:
  struct Block {
    size_t bytes;
    size_t guard_bytes;
    std::byte poison;
  };

  struct Damage {
    size_t block_bytes;
    bool is_before;
  };

  /// Records any damage to a block's guards, and mends them.
  void inspect(std::byte* memory, const Block& block) noexcept;

  std::mutex mutex_;
  std::map<std::byte*, Block> blocks_;
  std::byte poison_ = kPoison;
  std::optional<Damage> damage_;
};

}  // namespace tenon::opctl::check
