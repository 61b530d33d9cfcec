#pragma once

#include <tenon/abi.h>

#include <cstdint>
#include <memory>

namespace tenon::cpu {

/// Parallel loops in an arena of oneTBB. They nest, and any number of threads may run them at once.
class ThreadPool {
 public:
  /// A `count` of 0 takes one thread per core. No thread starts before a loop needs it.
  explicit ThreadPool(int count);

  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  [[nodiscard]] const TenonThreads& threads() const { return threads_; }

 private:
  class Arena;

  void parallel_for(int64_t total, int64_t grain, TenonTask task, void* closure) noexcept;

  TenonThreads threads_;
  std::unique_ptr<Arena> arena_;
};

}  // namespace tenon::cpu
