#include "device/host_threads.hpp"

#include <algorithm>
#include <atomic>

namespace tenon::detail {
namespace {

/// More pieces than threads, so that a slow thread holds the others up less.
constexpr int64_t kPiecesPerThread = 4;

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
  std::atomic<int64_t> next = 0;
  const auto work = [&](int worker) {
    inside_task = true;
    for (int64_t piece = next++; piece < pieces; piece = next++) {
      task(closure, start_of(piece), start_of(piece + 1), worker);
    }
    inside_task = false;
  };
  pool->run(static_cast<int>(std::min(pieces, threads)), std::cref(work));
}

}  // namespace

TenonThreads lend_threads(ThreadPool* pool) {
  return {.struct_size = sizeof(TenonThreads),
          .count = pool == nullptr ? 1 : std::max(pool->size(), 1),
          .pool = pool,
          .parallel_for = &run_on_pool};
}

}  // namespace tenon::detail
