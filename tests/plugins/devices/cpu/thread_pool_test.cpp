#include "thread_pool.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <chrono>
#include <latch>
#include <tenon/sdk/threads.hpp>
#include <thread>
#include <vector>

namespace tenon::cpu {
namespace {

/// Runs a loop, and checks all that TenonThreads promises. `each_piece` runs inside every task.
template <typename Action>
void expect_sound_loop(sdk::Threads threads, int64_t total, int64_t grain,
                       const Action& each_piece) {
  std::vector<int> visits(total);
  std::vector<std::atomic<bool>> is_busy(threads.count());

  threads.parallel_for(total, grain, [&](int64_t begin, int64_t end, int worker) {
    EXPECT_GE(end - begin, std::min(grain, total));
    EXPECT_FALSE(is_busy.at(worker).exchange(true));
    each_piece();
    for (int64_t index = begin; index < end; ++index) {
      ++visits[index];
    }
    is_busy[worker] = false;
  });
  EXPECT_THAT(visits, testing::Each(1));
}

TEST(CpuThreads, CoverEachItemOnceInPiecesOfAtLeastTheGrain) {
  for (const int count : {0, 1, 2, 7}) {
    const ThreadPool pool(count);
    for (const int64_t total : {0, 1, 2, 63, 1000}) {
      for (const int64_t grain : {1, 7, 500, 2000}) {
        expect_sound_loop(sdk::Threads(&pool.threads()), total, grain, [] {});
      }
    }
  }
}

TEST(CpuThreads, KeepToTheCallerWhenThereIsOne) {
  const ThreadPool pool(1);
  const std::thread::id caller = std::this_thread::get_id();
  expect_sound_loop(sdk::Threads(&pool.threads()), 1000, 1,
                    [&] { EXPECT_EQ(std::this_thread::get_id(), caller); });
}

TEST(CpuThreads, RunPiecesAtOnceAlsoAfterIdling) {
  const ThreadPool pool(0);
  const int together = std::min(pool.threads().count, 2);

  for (int round = 0; round < 20; ++round) {
    std::latch meeting(together);
    sdk::Threads(&pool.threads()).parallel_for(together, 1, [&](int64_t begin, int64_t end) {
      EXPECT_EQ(end - begin, 1);
      meeting.arrive_and_wait();
    });
    std::this_thread::sleep_for(std::chrono::microseconds(50 * round));
  }
}

TEST(CpuThreads, Nest) {
  const ThreadPool pool(4);
  const sdk::Threads threads(&pool.threads());
  expect_sound_loop(threads, 16, 1, [&] {
    expect_sound_loop(threads, 16, 1, [&] { expect_sound_loop(threads, 50, 3, [] {}); });
  });
}

TEST(CpuThreads, ServeManyCallersAtOnce) {
  const ThreadPool pool(3);
  std::vector<std::jthread> callers(24);
  for (std::jthread& caller : callers) {
    caller = std::jthread([&] {
      for (int round = 0; round < 20; ++round) {
        expect_sound_loop(sdk::Threads(&pool.threads()), 40, 10, std::this_thread::yield);
      }
    });
  }
}

}  // namespace
}  // namespace tenon::cpu
