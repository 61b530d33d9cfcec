#pragma once

#include <tenon/abi.h>

#include <cstdint>
#include <memory>

namespace tenon::cpu {

/// Parallel loops on oneTBB's worker threads.
///
/// Entering an arena and spawning tasks for each loop costs more than a short loop can bear: with
/// plain `parallel_for`, the float models of the benchmarks and the zoo take 6% longer in the mean,
/// and those of a few milliseconds up to a third. So the caller posts its loop on a board and
/// starts on it at once. Helpers, which are tasks in the arena, join whatever is posted, and linger
/// a little for the next loop before they give their thread back. The caller waits only for helpers
/// that hold a piece, so loops nest, and any number of threads may run them at once.
class ThreadPool {
 public:
  /// A `count` of 0 takes one thread per core. No thread starts before a loop needs it.
  explicit ThreadPool(int count);

  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  [[nodiscard]] const TenonThreads& threads() const { return threads_; }

 private:
  class Board;
  struct Arena;

  void parallel_for(int64_t total, int64_t grain, TenonTask task, void* closure) noexcept;

  /// Starts helpers until there are `wanted`, or as many as may be.
  void recruit(int64_t wanted) noexcept;

  TenonThreads threads_;
  std::shared_ptr<Board> board_;  ///< Shared with the helpers, which may outlast the pool.
  std::unique_ptr<Arena> arena_;
};

}  // namespace tenon::cpu
