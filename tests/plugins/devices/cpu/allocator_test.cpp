#include "allocator.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <span>
#include <tenon/sdk/failure.hpp>
#include <thread>
#include <vector>

namespace tenon::cpu {
namespace {

constexpr uint64_t kMiB = uint64_t{1} << 20U;

bool is_mapped(void* page) { return msync(page, 1, MS_ASYNC) == 0; }

TEST(CpuAllocator, GivesAlignedBlocksThatDoNotOverlap) {
  CachingAllocator allocator(64 * kMiB);
  for (int round = 0; round < 2; ++round) {
    std::vector<std::span<char>> blocks;
    for (uint64_t bytes = 1; bytes < 3 * kMiB; bytes += (bytes / 5) + 1) {
      auto* memory = static_cast<char*>(allocator.allocate(bytes));
      EXPECT_EQ(reinterpret_cast<uintptr_t>(memory) % TENON_ALIGNMENT, 0U);
      std::memset(memory, static_cast<char>(blocks.size()), bytes);
      blocks.emplace_back(memory, bytes);
    }

    char mark = 0;
    for (const std::span<char> block : blocks) {
      EXPECT_EQ(block.front(), mark);
      EXPECT_EQ(block.back(), mark++);
      allocator.deallocate(block.data(), block.size());
    }
  }
}

TEST(CpuAllocator, ReusesABlockForANearbySize) {
  CachingAllocator allocator(64 * kMiB);
  for (const uint64_t bytes : {uint64_t{128}, uint64_t{32768}, kMiB, 4 * kMiB}) {
    void* first = allocator.allocate(bytes - 10);
    allocator.deallocate(first, bytes - 10);
    void* second = allocator.allocate(bytes);
    EXPECT_EQ(second, first);
    allocator.deallocate(second, bytes);
  }
}

TEST(CpuAllocator, ReleasesBlocksOfASizeThatIsNoLongerAskedFor) {
  CachingAllocator allocator(64 * kMiB);
  void* outgrown = allocator.allocate(4 * kMiB);
  void* in_demand = allocator.allocate(5 * kMiB);
  allocator.deallocate(outgrown, 4 * kMiB);
  for (int round = 0; round < 3000; ++round) {
    allocator.deallocate(in_demand, 5 * kMiB);
    ASSERT_EQ(allocator.allocate(5 * kMiB), in_demand);
  }
  EXPECT_FALSE(is_mapped(outgrown));
  allocator.deallocate(in_demand, 5 * kMiB);
}

TEST(CpuAllocator, KeepsOnlyBlocksOfARecurringSizeBesideAFreshOne) {
  CachingAllocator allocator(64 * kMiB);
  allocator.deallocate(allocator.allocate(3 * kMiB), 3 * kMiB);
  void* recurring = allocator.allocate(3 * kMiB);
  void* single = allocator.allocate(4 * kMiB);
  allocator.deallocate(recurring, 3 * kMiB);
  allocator.deallocate(single, 4 * kMiB);

  void* fresh = allocator.allocate(5 * kMiB);
  EXPECT_TRUE(is_mapped(recurring));
  EXPECT_FALSE(is_mapped(single));
  allocator.deallocate(fresh, 5 * kMiB);
}

TEST(CpuAllocator, ReleasesTheOldestBlockWhenFullAndAllWhenTrimmed) {
  CachingAllocator allocator(10 * kMiB);
  const std::array blocks = {allocator.allocate(4 * kMiB), allocator.allocate(4 * kMiB),
                             allocator.allocate(4 * kMiB)};
  for (void* block : blocks) {
    allocator.deallocate(block, 4 * kMiB);
  }
  EXPECT_FALSE(is_mapped(blocks[0]));
  EXPECT_TRUE(is_mapped(blocks[1]) && is_mapped(blocks[2]));

  allocator.trim();
  EXPECT_TRUE(std::ranges::none_of(blocks, is_mapped));
}

TEST(CpuAllocator, ReportsAnAbsurdSizeAsOutOfMemory) {
  CachingAllocator allocator(kMiB);
  for (const uint64_t bytes : {uint64_t{1} << 56U, uint64_t{1} << 63U, UINT64_MAX}) {
    EXPECT_THAT([&] { allocator.allocate(bytes); },
                testing::Throws<sdk::Failure>(
                    testing::Property(&sdk::Failure::status, TENON_OUT_OF_MEMORY)));
  }
}

TEST(CpuAllocator, TakesBlocksBackOnAnotherThreadEvenAsItEnds) {
  struct FreedLast {
    CachingAllocator* allocator;
    void* memory;

    ~FreedLast() { allocator->deallocate(memory, 256); }
  };

  CachingAllocator allocator(kMiB);
  void* early = allocator.allocate(256);
  void* late = allocator.allocate(256);
  std::jthread([&] {
    thread_local const FreedLast holder{.allocator = &allocator, .memory = late};
    allocator.deallocate(early, 256);

    void* again = allocator.allocate(256);
    EXPECT_EQ(again, early);
    allocator.deallocate(again, 256);
  }).join();
}

}  // namespace
}  // namespace tenon::cpu
