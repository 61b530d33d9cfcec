#pragma once

#include <tenon/abi.h>

#include <atomic>
#include <cstdint>
#include <exception>
#include <tenon/sdk/failure.hpp>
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

  /// Those of a kernel's call, whose loops end early if it is cancelled.
  static Threads of(TenonKernelCall& call) {
    Threads threads(call.threads);
    threads.call_ = detail::host->abi_minor >= 1 ? &call : nullptr;
    return threads;
  }

  [[nodiscard]] int count() const { return threads_ == nullptr ? 1 : threads_->count; }

  /// Ends the kernel if its call was cancelled. Only a single item that runs long needs to ask.
  void check_cancelled() const {
    if (call_ != nullptr) {
      detail::check(detail::host->check_cancelled(call_->context));
    }
  }

  /// Covers [0, total) with calls of `task(begin, end)` or `task(begin, end, worker)`, in pieces of
  /// at least `grain`. `worker` is below `count()`, for indexing scratch memory. Loops may nest. If
  /// tasks throw, or the call is cancelled, one exception is thrown here once all have ended.
  template <typename Task>
  void parallel_for(int64_t total, int64_t grain, const Task& task) const {
    if (total <= 0) {
      return;
    }

    Loop loop{.task = &task, .call = &call<Task>};
    if (total / 2 < grain) {
      loop.call(loop.task, 0, total, 0);
    } else {
      share(loop, total, grain);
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

  [[gnu::noinline]] void share(Loop& loop, int64_t total, int64_t grain) const {
    TenonStatus status = TENON_OK;
    if (call_ != nullptr) {
      status = detail::host->parallel_for(call_, total, grain, &run_piece, &loop);
    } else if (count() > 1) {
      threads_->parallel_for(threads_->pool, total, grain, &run_piece, &loop);
    } else {
      run_piece(&loop, 0, total, 0);
    }

    if (loop.failure) {
      std::rethrow_exception(loop.failure);
    }
    detail::check(status);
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
  TenonKernelCall* call_ = nullptr;
};

}  // namespace tenon::sdk
