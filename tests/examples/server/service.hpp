#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <string_view>
#include <tenon/tenon.hpp>

#include "metered_allocator.hpp"
#include "worker_pool.hpp"

namespace server {

/// What the server decides.
struct ServiceOptions {
  /// The only place where plugins are looked for.
  std::filesystem::path plugin_folder;

  std::shared_ptr<WorkerPool> pool = std::make_shared<WorkerPool>(3);
  std::shared_ptr<MeteredAllocator> allocator = std::make_shared<MeteredAllocator>();
  std::function<void(tenon::LogLevel, std::string_view)> log = nullptr;
  int64_t memory_budget = int64_t{1} << 30;

  /// How many batch sizes keep their plan.
  size_t plan_cache_size = 8;
};

/// How a request ended, as an HTTP status.
enum class Status : int {
  ok = 200,
  bad_request = 400,
  internal_error = 500,
  not_implemented = 501,
  overloaded = 503,
  timed_out = 504,
};

/// Serves a model that maps "features" (N, width) to "score" (N, 1), to any number of threads.
class Service {
 public:
  /// `name` is for messages, and its extension tells the format of a model without a signature.
  Service(std::span<const std::byte> model, const std::string& name, ServiceOptions options);

  /// Writes one score for each row of `features`. Neither buffer is copied.
  Status score(std::span<const float> features, std::span<float> scores,
               const tenon::Cancellation& cancellation = {}) const;

  /// Makes the plan for a batch size before its first request.
  void warm(int64_t rows) const;

  /// Gives back the memory that an idle server does not need.
  void trim() const;

  [[nodiscard]] size_t plan_count() const { return function_.cached_plan_count(); }

 private:
  ServiceOptions options_;
  tenon::Runtime runtime_;
  tenon::Function function_;
  int64_t width_;
};

}  // namespace server
