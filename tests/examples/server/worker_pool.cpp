#include "worker_pool.hpp"

#include <latch>
#include <memory>

namespace server {

WorkerPool::WorkerPool(int worker_count) {
  for (int worker = 0; worker < worker_count; ++worker) {
    workers_.emplace_back([this] {
      while (const std::function<void()> job = next_job()) {
        job();
      }
    });
  }
}

WorkerPool::~WorkerPool() {
  for (size_t worker = 0; worker < workers_.size(); ++worker) {
    post(nullptr);
  }
}

void WorkerPool::run(int count, const std::function<void(int)>& task) {
  // Shared, as the last worker may still be inside `count_down` when this returns.
  const auto done = std::make_shared<std::latch>(count);
  for (int index = 1; index < count; ++index) {
    ++task_count_;
    post([&task, done, index] {
      task(index);
      done->count_down();
    });
  }
  task(0);
  done->arrive_and_wait();
}

void WorkerPool::post(std::function<void()> job) {
  const std::scoped_lock lock(mutex_);
  jobs_.push_back(std::move(job));
  has_jobs_.notify_one();
}

std::function<void()> WorkerPool::next_job() {
  std::unique_lock lock(mutex_);
  has_jobs_.wait(lock, [this] { return !jobs_.empty(); });
  std::function<void()> job = std::move(jobs_.front());
  jobs_.pop_front();
  return job;
}

}  // namespace server
