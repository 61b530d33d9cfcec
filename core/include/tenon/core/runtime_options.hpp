#pragma once

#include <tenon/abi.h>

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace tenon {

class Inspector;

enum class LogLevel : TenonLogLevel {
  debug = TENON_LOG_DEBUG,
  info = TENON_LOG_INFO,
  warning = TENON_LOG_WARNING,
};

/// A host's own threads, for kernels to borrow.
class ThreadPool {
 public:
  virtual ~ThreadPool() = default;

  /// The most tasks worth running at once.
  [[nodiscard]] virtual int size() const = 0;

  /// Calls `task(0)` up to `task(count - 1)`, on any threads and in any order, and returns when all
  /// have. Tasks never wait for each other, throw, or call `run` again.
  virtual void run(int count, const std::function<void(int)>& task) = 0;
};

/// A host's own source of host memory for tensors, arenas and packed weights.
class Allocator {
 public:
  virtual ~Allocator() = default;

  /// Returns null if there is no memory. Both functions are called from many threads.
  virtual void* allocate(size_t bytes, size_t alignment) = 0;
  virtual void deallocate(void* memory, size_t bytes) noexcept = 0;
};

/// What a host decides for a runtime.
struct RuntimeOptions {
  /// How many threads a kernel may use. 0 takes one per core, and 1 the calling thread alone.
  int threads = 0;

  /// These replace the host device's own.
  std::shared_ptr<ThreadPool> thread_pool = nullptr;
  std::shared_ptr<Allocator> allocator = nullptr;

  /// The most bytes that tensors may hold at once on each device; 0 sets no limit.
  int64_t memory_budget = 0;

  /// Gets every message, from any thread. Without it they are dropped.
  std::function<void(LogLevel, std::string_view)> log = nullptr;

  /// Whether to look in the install's own folder and in those of TENON_PLUGIN_PATH.
  bool search_plugins = true;

  /// More folders to look in, whether or not the others are.
  std::vector<std::filesystem::path> plugin_folders = {};

  /// Makes it an error, instead of a warning, when an operator has to fall back to the host.
  bool strict_placement = false;

  /// Options that plugins read, such as "cuda.tf32".
  std::map<std::string, std::string, std::less<>> plugin_options = {};

  /// For a tool that tests plugins: see tenon/core/inspector.hpp.
  std::shared_ptr<Inspector> inspector = nullptr;
};

}  // namespace tenon
