#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <tenon/core/runtime_options.hpp>
#include <thread>
#include <vector>

namespace server {

/// The server's own threads, which it lends to Tenon's kernels.
class WorkerPool : public tenon::ThreadPool {
 public:
  explicit WorkerPool(int worker_count);
  ~WorkerPool() override;

  /// The thread that calls `run` works too.
  [[nodiscard]] int size() const override { return static_cast<int>(workers_.size()) + 1; }

  void run(int count, const std::function<void(int)>& task) override;

  /// How many tasks the workers have been given.
  [[nodiscard]] int64_t task_count() const { return task_count_; }

 private:
  void post(std::function<void()> job);
  std::function<void()> next_job();

  std::atomic<int64_t> task_count_ = 0;
  std::mutex mutex_;
  std::condition_variable has_jobs_;
  std::deque<std::function<void()>> jobs_;
  std::vector<std::jthread> workers_;
};

}  // namespace server
