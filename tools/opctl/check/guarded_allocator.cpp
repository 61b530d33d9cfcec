#include "opctl/check/guarded_allocator.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <cstring>
#include <utility>

namespace tenon::opctl::check {

size_t guard_bytes_for(size_t bytes) {
  // A kernel that takes bytes for doubles overruns its buffer seven times over.
  constexpr size_t kLeast = 256;
  constexpr size_t kMost = 16384;
  return std::max(kLeast, std::bit_ceil(8 * std::min(bytes, kMost / 8)));
}

void* GuardedAllocator::allocate(size_t bytes, size_t alignment) {
  const std::scoped_lock lock(mutex_);
  const Block block{bytes, std::max(guard_bytes_for(bytes), alignment), poison_};
  const size_t total = bytes + (2 * block.guard_bytes);

  void* start = nullptr;
  if (posix_memalign(&start, alignment, total) != 0) {
    return nullptr;
  }
  std::memset(start, static_cast<int>(poison_), total);
  return blocks_.emplace(static_cast<std::byte*>(start) + block.guard_bytes, block).first->first;
}

void GuardedAllocator::deallocate(void* memory, size_t /*bytes*/) noexcept {
  const std::scoped_lock lock(mutex_);
  const auto entry = blocks_.find(static_cast<std::byte*>(memory));
  inspect(entry->first, entry->second);
  std::free(entry->first - entry->second.guard_bytes);
  blocks_.erase(entry);
}

void GuardedAllocator::set_poison(std::byte poison) {
  const std::scoped_lock lock(mutex_);
  poison_ = poison;
}

std::optional<std::string> GuardedAllocator::take_damage() {
  const std::scoped_lock lock(mutex_);
  for (const auto& [memory, block] : blocks_) {
    inspect(memory, block);
  }

  const std::optional<Damage> damage = std::exchange(damage_, std::nullopt);
  if (!damage) {
    return std::nullopt;
  }
  return fmt::format("it writes {} of an output or workspace of {} bytes",
                     damage->is_before ? "before the start" : "past the end", damage->block_bytes);
}

void GuardedAllocator::inspect(std::byte* memory, const Block& block) noexcept {
  for (std::byte* guard : {memory - block.guard_bytes, memory + block.bytes}) {
    if (*guard != block.poison || std::memcmp(guard, guard + 1, block.guard_bytes - 1) != 0) {
      damage_ = Damage{.block_bytes = block.bytes, .is_before = guard < memory};
      std::memset(guard, static_cast<int>(block.poison), block.guard_bytes);
    }
  }
}

}  // namespace tenon::opctl::check
