#include "opctl/check/interleaving.hpp"

#include <gtest/gtest.h>

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <mutex>
#include <new>
#include <thread>

namespace {

/// Stands for a lock inside `malloc`. This program's `new` waits for it, but not for ever.
std::timed_mutex allocator_lock;
std::atomic<bool> has_waited_in_vain = false;

}  // namespace

void* operator new(size_t bytes) {
  if (!has_waited_in_vain && !std::unique_lock(allocator_lock, std::chrono::seconds(10))) {
    has_waited_in_vain = true;
  }
  return std::malloc(bytes);
}

void* operator new(size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  return operator new(bytes);
}

void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*bytes*/) noexcept { std::free(memory); }

namespace tenon::opctl::check {
namespace {

TEST(Interleaving, EndsThoughAPausedThreadHoldsTheAllocatorsLock) {
  constexpr int kThreads = 32;
  for (uint64_t seed = 0; seed < 20; ++seed) {
    run_interleaved(kThreads, seed, [](int thread) {
      if (thread == 0) {
        const std::scoped_lock lock(allocator_lock);
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
      }
    });
    ASSERT_FALSE(has_waited_in_vain) << "with the seed " << seed;
  }
}

}  // namespace
}  // namespace tenon::opctl::check
