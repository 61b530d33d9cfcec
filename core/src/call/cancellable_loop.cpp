#include "call/cancellable_loop.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>

namespace tenon::detail {
namespace {

/// A loop that asks between slices whether to go on.
class SlicedLoop {
 public:
  SlicedLoop(TenonTask task, void* closure, int64_t grain, const Cancellation& cancellation)
      : task_(task),
        closure_(closure),
        grain_(std::max<int64_t>(grain, 1)),
        slice_(grain_),
        cancellation_(cancellation) {}

  static void run_piece(void* loop, int64_t begin, int64_t end, int32_t worker) noexcept {
    static_cast<SlicedLoop*>(loop)->cover(begin, end, worker);
  }

 private:
  using Clock = std::chrono::steady_clock;

  static constexpr std::chrono::duration<double> kSliceTime = std::chrono::milliseconds(1);

  /// How much longer than the last a slice may be, as items need not cost the same.
  static constexpr double kMostGrowth = 16;

  void cover(int64_t begin, int64_t end, int32_t worker) {
    Clock::time_point start = Clock::now();
    while (begin < end && !cancellation_.is_due(start)) {
      const int64_t slice = slice_.load(std::memory_order_relaxed);
      const int64_t count = end - begin - slice < grain_ ? end - begin : slice;
      task_(closure_, begin, begin + count, worker);
      begin += count;

      const Clock::time_point now = Clock::now();
      const double growth = std::min(kMostGrowth, kSliceTime / (now - start + Clock::duration(1)));
      slice_.store(std::max(grain_, static_cast<int64_t>(static_cast<double>(count) * growth)),
                   std::memory_order_relaxed);
      start = now;
    }
  }

  TenonTask task_;
  void* closure_;
  int64_t grain_;

  /// How many items to take next, by the pace of the latest slice on any thread.
  std::atomic<int64_t> slice_;
  const Cancellation& cancellation_;
};

void share_loop(const TenonThreads* threads, int64_t total, int64_t grain, TenonTask task,
                void* closure) {
  if (threads != nullptr && threads->count > 1) {
    threads->parallel_for(threads->pool, total, grain, task, closure);
  } else if (total > 0) {
    task(closure, 0, total, 0);
  }
}

}  // namespace

void run_loop(const TenonThreads* threads, int64_t total, int64_t grain, TenonTask task,
              void* closure, const Cancellation* cancellation) {
  if (cancellation == nullptr || !cancellation->is_possible()) {
    share_loop(threads, total, grain, task, closure);
    return;
  }

  // What is due stays due, so no slice is left out without this check failing.
  SlicedLoop loop(task, closure, grain, *cancellation);
  share_loop(threads, total, grain, &SlicedLoop::run_piece, &loop);
  cancellation->check();
}

}  // namespace tenon::detail
