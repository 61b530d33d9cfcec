#include "thread_pool.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <oneapi/tbb/task_group.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <optional>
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

/// Runs loops until another thread has taken part in one, unless there is no other.
void wait_for_a_worker(const ThreadPool& pool) {
  const std::thread::id caller = std::this_thread::get_id();
  for (std::atomic<bool> has_joined = pool.threads().count == 1; !has_joined;) {
    expect_sound_loop(sdk::Threads(&pool.threads()), 8, 1, [&] {
      std::this_thread::sleep_for(std::chrono::microseconds(100));
      if (std::this_thread::get_id() != caller) {
        has_joined = true;
      }
    });
  }
}

TEST(CpuThreads, JoinLoopsAlsoAfterIdling) {
  const ThreadPool pool(0);
  for (int round = 0; round < 5; ++round) {
    wait_for_a_worker(pool);
    std::this_thread::sleep_for(std::chrono::milliseconds(round));
  }
}

TEST(CpuThreads, KeepToTheCallerInAForkedChild) {
  std::optional<ThreadPool> pool(std::in_place, 0);
  wait_for_a_worker(*pool);

  const pid_t child = ::fork();
  if (child == 0) {
    int pieces = 0;
    expect_sound_loop(sdk::Threads(&pool->threads()), 1000, 1, [&] { ++pieces; });
    pool.reset();
    std::_Exit(pieces);
  }

  int status = 0;
  ASSERT_EQ(::waitpid(child, &status, 0), child);
  EXPECT_EQ(WEXITSTATUS(status), 1);
}

TEST(CpuThreads, FinishALoopInsideAHostsCancelledTask) {
  const ThreadPool pool(2);
  tbb::task_group group;
  group.run_and_wait([&] {
    group.cancel();
    expect_sound_loop(sdk::Threads(&pool.threads()), 1000, 1, [] {});
  });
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
