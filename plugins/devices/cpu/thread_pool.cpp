#include "thread_pool.hpp"

#include <oneapi/tbb/info.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>
#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <mutex>
#include <tuple>

namespace tenon::cpu {
namespace {

/// Set in a child that was forked after oneTBB's threads started. It has none of them, and they may
/// have held oneTBB's locks, so it must leave oneTBB alone.
bool has_lost_threads = false;

void watch_for_forks() {
  [[maybe_unused]] static const int status =
      ::pthread_atfork(nullptr, nullptr, [] { has_lost_threads = true; });
}

}  // namespace

/// It has slots for `concurrency` callers, and after them for `concurrency - 1` workers.
class ThreadPool::Arena {
 public:
  explicit Arena(int concurrency)
      : concurrency_(concurrency), arena_((2 * concurrency) - 1, concurrency) {}

  /// Runs `body(first, end, worker)` over the pieces. It declines if there are no workers, or so
  /// many callers that this one would have to wait for a slot.
  template <typename Body>
  bool try_run(int64_t pieces, const Body& body) {
    std::call_once(started_, [this] { start(); });
    const bool has_room = ++callers_ <= concurrency_ && has_workers_;
    if (has_room) {
      // In isolation, no caller takes a piece of another's loop.
      arena_.execute([&] { tbb::this_task_arena::isolate([&] { run(pieces, body); }); });
    }
    --callers_;
    return has_room;
  }

 private:
  void start() {
    watch_for_forks();
    try {
      arena_.enqueue([] {});
      has_workers_ = true;
    } catch (const std::exception&) {
      has_workers_ = false;
    }
  }

  template <typename Body>
  void run(int64_t pieces, const Body& body) const {
    const auto run_range = [&](const tbb::blocked_range<int64_t>& range) {
      const int slot = tbb::this_task_arena::current_thread_index();
      body(range.begin(), range.end(), std::max(slot - concurrency_ + 1, 0));
    };

    // A host that cancels oneTBB tasks of its own must not cut this loop short.
    tbb::task_group_context context(tbb::task_group_context::isolated);
    tbb::parallel_for(tbb::blocked_range<int64_t>(0, pieces), run_range, context);
  }

  int concurrency_;
  tbb::task_arena arena_;
  std::once_flag started_;
  bool has_workers_ = false;
  std::atomic<int> callers_ = 0;
};

ThreadPool::ThreadPool(int count)
    : threads_{.struct_size = sizeof(TenonThreads),
               .count = count > 0 ? count : tbb::info::default_concurrency(),
               .pool = this,
               .parallel_for = [](void* pool, int64_t total, int64_t grain, TenonTask task,
                                  void* closure) {
                 static_cast<ThreadPool*>(pool)->parallel_for(total, grain, task, closure);
               }} {
  // oneTBB has one thread per core, and would print a warning if asked for more.
  const int concurrency =
      count == 1 ? 1 : std::min(threads_.count, tbb::info::default_concurrency());
  if (concurrency > 1) {
    arena_ = std::make_unique<Arena>(concurrency);
  }
}

ThreadPool::~ThreadPool() {
  if (has_lost_threads) {
    std::ignore = arena_.release();
  }
}

void ThreadPool::parallel_for(int64_t total, int64_t grain, TenonTask task,
                              void* closure) noexcept {
  constexpr int64_t kPiecesPerThread = 16;
  const int64_t pieces =
      std::min(total / std::max<int64_t>(grain, 1), threads_.count * kPiecesPerThread);
  const auto start_of = [&](int64_t piece) {
    return (total / pieces * piece) + std::min(piece, total % pieces);
  };
  const auto run_pieces = [&](int64_t first, int64_t end, int worker) {
    task(closure, start_of(first), start_of(end), worker);
  };

  const bool may_share = pieces > 1 && arena_ != nullptr && !has_lost_threads;
  if (total > 0 && !(may_share && arena_->try_run(pieces, run_pieces))) {
    task(closure, 0, total, 0);
  }
}

}  // namespace tenon::cpu
