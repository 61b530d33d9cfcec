#include "opctl/check/loops.hpp"

#include <algorithm>
#include <atomic>

#include "opctl/check/interleaving.hpp"

namespace tenon::opctl::check {
namespace {

/// Primes, so that work splits unevenly.
constexpr int kWorkers = 5;
constexpr int64_t kMostPieces = 61;

/// Later loops mostly repeat the earlier ones, and are not worth starting threads for.
constexpr int64_t kMostThreadedLoops = 8;

}  // namespace

Loops::Loops(Sharing sharing, uint64_t seed)
    : threads_{.struct_size = sizeof(TenonThreads),
               .count = kWorkers,
               .pool = this,
               .parallel_for =
                   [](void* self, int64_t total, int64_t grain, TenonTask task, void* closure) {
                     static_cast<Loops*>(self)->cover(total, grain, task, closure);
                   }},
      sharing_(sharing),
      seed_(seed) {}

void Loops::cover(int64_t total, int64_t grain, TenonTask task, void* closure) {
  const int64_t pieces = std::min(total / std::max<int64_t>(grain, 1), kMostPieces);
  if (pieces <= 1 || is_within_loop_) {
    if (total > 0) {
      task(closure, 0, total, 0);
    }
    return;
  }

  const auto start_of = [&](int64_t piece) {
    return (piece * (total / pieces)) + std::min(piece, total % pieces);
  };
  std::atomic<int64_t> left = pieces;
  const auto work = [&](int worker) {
    for (int64_t piece = --left; piece >= 0; piece = --left) {
      task(closure, start_of(piece), start_of(piece + 1), worker);
    }
  };

  is_within_loop_ = true;
  const int threads = static_cast<int>(std::min<int64_t>(pieces, kWorkers));
  if (++split_count_ > kMostThreadedLoops || sharing_ == Sharing::backward) {
    for (int64_t piece = pieces - 1; piece >= 0; --piece) {
      task(closure, start_of(piece), start_of(piece + 1), static_cast<int>(piece % kWorkers));
    }
  } else if (sharing_ == Sharing::interleaved) {
    run_interleaved(threads, seed_ + split_count_, work);
  } else {
    run_together(threads, work);
  }
  is_within_loop_ = false;
}

}  // namespace tenon::opctl::check
