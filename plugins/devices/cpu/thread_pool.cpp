#include "thread_pool.hpp"

#include <hwy/cache_control.h>
#include <oneapi/tbb/info.h>
#include <oneapi/tbb/task_arena.h>
#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <exception>
#include <thread>
#include <tuple>

namespace tenon::cpu {
namespace {

/// How long an idle thread stays awake. Waking one takes up to a third of this.
constexpr std::chrono::microseconds kLinger(250);

/// With more threads than this, several start on each range of a loop.
constexpr int64_t kMostRanges = 16;

/// Set in a child that was forked after oneTBB's threads started. It has none of them, and they may
/// have held oneTBB's locks, so it must leave oneTBB alone.
bool has_lost_threads = false;

void watch_for_forks() {
  [[maybe_unused]] static const int status =
      ::pthread_atfork(nullptr, nullptr, [] { has_lost_threads = true; });
}

/// Polls `is_done` for about `kLinger`, and tells whether it came true.
template <typename Condition>
bool spin_until(const Condition& is_done) {
  using Clock = std::chrono::steady_clock;
  constexpr int kPollsPerYield = 128;

  for (Clock::time_point deadline;; std::this_thread::yield()) {
    for (int poll = 0; poll < kPollsPerYield; ++poll) {
      if (is_done()) {
        return true;
      }
      hwy::Pause();
    }

    const Clock::time_point now = Clock::now();
    if (deadline == Clock::time_point()) {
      deadline = now + kLinger;
    } else if (now > deadline) {
      return false;
    }
  }
}

}  // namespace

/// What a loop does, and how it is cut.
struct LoopWork {
  TenonTask task;
  void* closure;
  int64_t total;
  int64_t least_piece;
  int64_t ranges;  ///< The items are dealt into so many, of nearly equal lengths.
  int64_t shares;  ///< A piece is what is left of its range, divided by this.

  [[nodiscard]] int64_t start_of(int64_t range) const {
    return (total / ranges * range) + std::min(range, total % ranges);
  }
};

/// A place on the board, which holds one loop at a time.
class alignas(TENON_ALIGNMENT) LoopSlot {
 public:
  /// Fails if the slot is taken. The caller owns the loop, and must `finish` it.
  bool try_post(const LoopWork& work) {
    uint32_t vacant = 0;
    if (!state_.compare_exchange_strong(vacant, kTaken, std::memory_order_acquire)) {
      return false;
    }

    work_ = work;
    for (int64_t range = 0; range < work.ranges; ++range) {
      cursors_[range].next.store(work.start_of(range), std::memory_order_relaxed);
    }
    state_.store(kTaken | kOpen);
    return true;
  }

  /// Takes part in the loop as its owner, waits for the helpers' last pieces, and vacates the slot.
  void finish() {
    take_pieces(0);

    if (!spin_until([this] { return state_.load(std::memory_order_acquire) == kTaken; })) {
      for (uint32_t state = state_.load(); state != kTaken; state = state_.load()) {
        state_.wait(state);
      }
    }
    state_.store(0, std::memory_order_release);
  }

  [[nodiscard]] bool is_open() const { return (state_.load() & kOpen) != 0; }

  /// Takes part in the loop as a helper, if it is still open.
  void help() {
    uint32_t state = state_.load(std::memory_order_relaxed);
    do {
      if ((state & kOpen) == 0) {
        return;
      }
    } while (!state_.compare_exchange_weak(state, state + 1, std::memory_order_acquire));

    // No helper leaves while the loop is open, so those ahead of this one number it uniquely.
    take_pieces(static_cast<int32_t>(state & kHelpers) + 1);
    state_.fetch_sub(1);
    state_.notify_all();
  }

 private:
  static constexpr uint32_t kTaken = 1U << 31U;
  static constexpr uint32_t kOpen = 1U << 30U;
  static constexpr uint32_t kHelpers = kOpen - 1;

  /// The next item of a range. Each has a cache line of its own.
  struct alignas(TENON_ALIGNMENT) Cursor {
    std::atomic<int64_t> next = 0;
  };

  /// Runs pieces until none is left, and closes the loop. A thread starts on a range of its own, so
  /// it reads memory in order, and meets the same items as in the loop before.
  void take_pieces(int32_t worker) {
    const LoopWork work = work_;
    for (int64_t visited = 0; visited < work.ranges; ++visited) {
      take_range(work, (worker + visited) % work.ranges, worker);
    }
    state_.fetch_and(~kOpen);
  }

  /// The pieces shrink, so that threads end together.
  void take_range(const LoopWork& work, int64_t range, int32_t worker) {
    std::atomic<int64_t>& next = cursors_[range].next;
    const int64_t last = work.start_of(range + 1);
    int64_t begin = next.load(std::memory_order_relaxed);
    while (begin < last) {
      const int64_t left = last - begin;
      const int64_t piece = std::max(work.least_piece, left / work.shares);
      const int64_t end = left - piece < work.least_piece ? last : begin + piece;
      if (next.compare_exchange_weak(begin, end, std::memory_order_relaxed)) {
        work.task(work.closure, begin, end, worker);
        begin = end;
      }
    }
  }

  std::atomic<uint32_t> state_ = 0;  ///< The two flags, and the number of helpers in the loop.
  LoopWork work_{};
  std::array<Cursor, kMostRanges> cursors_;
};

/// The loops in progress, and the count of helpers that watch them.
class ThreadPool::Board {
 public:
  explicit Board(int max_helpers) : max_helpers_(max_helpers) {}

  /// Null if the board is full, which means that the cores are busy anyway.
  LoopSlot* post(const LoopWork& work) {
    for (LoopSlot& slot : slots_) {
      if (slot.try_post(work)) {
        return &slot;
      }
    }
    return nullptr;
  }

  /// Counts one more helper, unless there are `wanted` already, or as many as may be.
  bool try_enlist(int64_t wanted) {
    int helpers = helpers_.load();
    while (helpers < std::min<int64_t>(wanted, max_helpers_)) {
      if (helpers_.compare_exchange_weak(helpers, helpers + 1)) {
        return true;
      }
    }
    return false;
  }

  void discharge() { helpers_.fetch_sub(1); }

  /// The life of an enlisted helper.
  void serve() {
    do {
      LoopSlot* slot = nullptr;
      while (spin_until([&] { return (slot = find_open()) != nullptr; })) {
        slot->help();
      }
      discharge();
      // A loop that was posted just now may have counted on this helper.
    } while (find_open() != nullptr && try_enlist(max_helpers_));
  }

 private:
  static constexpr size_t kSlots = 16;

  LoopSlot* find_open() {
    const auto found = std::ranges::find_if(slots_, &LoopSlot::is_open);
    return found == slots_.end() ? nullptr : &*found;
  }

  std::array<LoopSlot, kSlots> slots_;
  std::atomic<int> helpers_ = 0;
  int max_helpers_;
};

struct ThreadPool::Arena : tbb::task_arena {
  using task_arena::task_arena;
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
    board_ = std::make_shared<Board>(concurrency - 1);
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
  constexpr int64_t kFinestCut = 16;  // Pieces per thread.
  const int64_t count = threads_.count;
  const int64_t least_piece = std::max({grain, total / (count * kFinestCut), int64_t{1}});
  const int64_t pieces = total / least_piece;
  const int64_t ranges = std::clamp<int64_t>(pieces, 1, std::min(count, kMostRanges));
  const LoopWork work{.task = task,
                      .closure = closure,
                      .total = total,
                      .least_piece = least_piece,
                      .ranges = ranges,
                      .shares = 2 * count / ranges};

  const bool may_share = pieces > 1 && board_ != nullptr && !has_lost_threads;
  if (LoopSlot* slot = may_share ? board_->post(work) : nullptr) {
    recruit(pieces - 1);
    slot->finish();
  } else if (total > 0) {
    task(closure, 0, total, 0);
  }
}

void ThreadPool::recruit(int64_t wanted) noexcept {
  while (board_->try_enlist(wanted)) {
    watch_for_forks();
    try {
      arena_->enqueue([board = board_] { board->serve(); });
    } catch (const std::exception&) {
      // The caller can do the whole loop itself.
      board_->discharge();
      return;
    }
  }
}

}  // namespace tenon::cpu
