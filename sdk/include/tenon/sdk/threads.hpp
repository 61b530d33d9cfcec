#pragma once

#include <tenon/abi.h>

#include <atomic>
#include <cstdint>
#include <exception>
#include <type_traits>

namespace tenon::sdk {

/// About as many cheap element operations as make a second thread worth waking.
inline constexpr int64_t kParallelGrain = 32768;

/// The grain of a loop whose items each cost `work_per_item` cheap element operations.
constexpr int64_t grain_for(int64_t work_per_item) {
  return work_per_item >= kParallelGrain ? 1
                                         : kParallelGrain / (work_per_item > 0 ? work_per_item : 1);
}

/// The threads that a kernel borrows from its device or host.
class Threads {
 public:
  /// Without a pool, everything runs on the calling thread.
  explicit Threads(const TenonThreads* threads = nullptr) : threads_(threads) {}

  [[nodiscard]] int count() const { return threads_ == nullptr ? 1 : threads_->count; }

  /// Covers [0, total) with calls of `task(begin, end)` or `task(begin, end, worker)`, in pieces of
  /// at least `grain`. `worker` is below `count()`, for indexing scratch memory. Loops may nest. If
  /// tasks throw, one of the exceptions is thrown here once all have ended.
  template <typename Task>
  void parallel_for(int64_t total, int64_t grain, const Task& task) const {
    if (total <= 0) {
      return;
    }

    Loop loop{.task = &task, .call = &call<Task>};
    if (total / 2 < grain || count() == 1) {
      loop.call(loop.task, 0, total, 0);
      return;
    }
    threads_->parallel_for(threads_->pool, total, grain, &run_piece, &loop);
    if (loop.failure) {
      std::rethrow_exception(loop.failure);
    }
  }

 private:
  struct Loop {
    const void* task;
    void (*call)(const void* task, int64_t begin, int64_t end, int worker);
    std::atomic<bool> failed = false;
    std::exception_ptr failure = nullptr;
  };

  // Kept out of line, so that a task's code exists once.
  template <typename Task>
  [[gnu::noinline]] static void call(const void* closure, int64_t begin, int64_t end,
                                     [[maybe_unused]] int worker) {
    const Task& task = *static_cast<const Task*>(closure);
    if constexpr (std::is_invocable_v<const Task&, int64_t, int64_t, int>) {
      task(begin, end, worker);
    } else {
      task(begin, end);
    }
  }

  static void run_piece(void* closure, int64_t begin, int64_t end, int32_t worker) noexcept {
    Loop& loop = *static_cast<Loop*>(closure);
    try {
      loop.call(loop.task, begin, end, worker);
    } catch (...) {
      if (!loop.failed.exchange(true)) {
        loop.failure = std::current_exception();
      }
    }
  }

  const TenonThreads* threads_;
};

}  // namespace tenon::sdk
