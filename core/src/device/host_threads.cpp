#include "device/host_threads.hpp"

#include <algorithm>
#include <array>
#include <atomic>

namespace tenon::detail {
namespace {

/// Many more pieces than threads, so that a slow thread holds the others up less.
constexpr int64_t kPiecesPerThread = 16;

/// Deals a loop's pieces out. Each worker starts on a hand of its own, and so finds in its cache
/// what it wrote in the loop before. Then it helps with the others' hands.
class Dealer {
 public:
  Dealer(int64_t pieces, int64_t workers)
      : pieces_(pieces), hands_(std::min(workers, kMostHands)), turns_(2 * workers / hands_) {}

  /// Calls `run(first, last)` for runs of pieces, which shorten so that the workers end together.
  template <typename Run>
  void serve(int64_t worker, const Run& run) {
    for (int64_t step = 0; step < hands_; ++step) {
      const int64_t hand = (worker + step) % hands_;
      const int64_t first = pieces_ * hand / hands_;
      const int64_t size = (pieces_ * (hand + 1) / hands_) - first;

      std::atomic<int64_t>& taken = taken_[hand].count;
      for (int64_t seen = taken; seen < size; seen = taken) {
        const int64_t wanted = std::max<int64_t>((size - seen) / turns_, 1);
        if (const int64_t begin = taken.fetch_add(wanted); begin < size) {
          run(first + begin, first + std::min(begin + wanted, size));
        }
      }
    }
  }

 private:
  static constexpr int64_t kMostHands = 16;

  struct alignas(TENON_ALIGNMENT) Counter {
    std::atomic<int64_t> count = 0;
  };

  std::array<Counter, kMostHands> taken_;
  int64_t pieces_;
  int64_t hands_;
  int64_t turns_;
};

// A host's pool need not nest, so a loop inside a task runs where it is.
thread_local bool inside_task = false;

void run_on_pool(void* opaque, int64_t total, int64_t grain, TenonTask task, void* closure) {
  auto* pool = static_cast<ThreadPool*>(opaque);
  const int64_t threads = pool == nullptr || inside_task ? 1 : std::max(pool->size(), 1);
  const int64_t pieces = std::min(total / std::max<int64_t>(grain, 1), threads * kPiecesPerThread);
  if (pieces <= 1 || threads == 1) {
    task(closure, 0, total, 0);
    return;
  }

  const auto start_of = [&](int64_t piece) {
    return (piece * (total / pieces)) + std::min(piece, total % pieces);
  };
  const int64_t workers = std::min(pieces, threads);
  Dealer dealer(pieces, workers);
  const auto work = [&](int worker) {
    inside_task = true;
    dealer.serve(worker, [&](int64_t first, int64_t last) {
      task(closure, start_of(first), start_of(last), worker);
    });
    inside_task = false;
  };
  pool->run(static_cast<int>(workers), std::cref(work));
}

}  // namespace

TenonThreads lend_threads(ThreadPool* pool) {
  return {.struct_size = sizeof(TenonThreads),
          .count = pool == nullptr ? 1 : std::max(pool->size(), 1),
          .pool = pool,
          .parallel_for = &run_on_pool};
}

}  // namespace tenon::detail
