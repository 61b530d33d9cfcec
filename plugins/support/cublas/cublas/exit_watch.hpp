#pragma once

#include <atomic>
#include <cstdlib>

namespace tenon::cuda {

/// Tells the owner of a library's object whether the process has begun to exit. A static runtime
/// outlasts the libraries that it loaded, and must then hand nothing back to them.
class ExitWatch {
 public:
  ExitWatch() {
    [[maybe_unused]] static const int registered = std::atexit([] { exiting_ = true; });
  }

  [[nodiscard]] bool is_exiting() const { return exiting_; }

 private:
  static inline std::atomic<bool> exiting_ = false;
};

}  // namespace tenon::cuda
