#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

namespace toy {

using Job = std::function<void()>;

/// Where kernels put their work.
class Stream {
 public:
  virtual ~Stream() = default;

  virtual void enqueue(Job job) = 0;
};

/// The stream of a kernel's or a device's call.
template <typename Context>
Stream& stream_of(const Context& ctx) {
  return *static_cast<Stream*>(ctx.stream());
}

/// Becomes ready once the jobs enqueued before it have run.
using Event = std::shared_future<void>;

inline Event record_event(Stream& stream) {
  const auto passed = std::make_shared<std::promise<void>>();
  Event event = passed->get_future();
  stream.enqueue([passed] { passed->set_value(); });
  return event;
}

/// Runs jobs in order on a thread of its own, each after `latency`.
class RunningStream : public Stream {
 public:
  explicit RunningStream(std::chrono::microseconds latency)
      : latency_(latency), worker_([this] { work(); }) {}

  /// Finishes the jobs first.
  ~RunningStream() override {
    RunningStream::enqueue(nullptr);
    worker_.join();
  }

  void enqueue(Job job) override {
    const std::scoped_lock lock(mutex_);
    jobs_.push_back(std::move(job));
    has_jobs_.notify_one();
  }

 private:
  void work() {
    while (const Job job = next_job()) {
      std::this_thread::sleep_for(latency_);
      job();
    }
  }

  Job next_job() {
    std::unique_lock lock(mutex_);
    has_jobs_.wait(lock, [this] { return !jobs_.empty(); });
    Job job = std::move(jobs_.front());
    jobs_.pop_front();
    return job;
  }

  std::chrono::microseconds latency_;
  std::mutex mutex_;
  std::condition_variable has_jobs_;
  std::deque<Job> jobs_;
  std::thread worker_;
};

/// Keeps jobs, to be replayed as one.
class Recording : public Stream {
 public:
  void enqueue(Job job) override { jobs_->push_back(std::move(job)); }

  /// The job shares the list, as the recording may be released before it has run.
  void replay_on(Stream& stream) const {
    stream.enqueue([jobs = jobs_] {
      for (const Job& job : *jobs) {
        job();
      }
    });
  }

 private:
  std::shared_ptr<std::vector<Job>> jobs_ = std::make_shared<std::vector<Job>>();
};

}  // namespace toy
