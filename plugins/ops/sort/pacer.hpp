#pragma once

#include <algorithm>
#include <cstdint>
#include <tenon/sdk/threads.hpp>
#include <vector>

namespace tenon::sort {

/// Lets a cancelled call end within work that one thread does in many small steps, such as a sort.
class Pacer {
 public:
  explicit Pacer(sdk::Threads threads) : threads_(threads) {}

  /// Counts steps, and now and then throws if the call was cancelled.
  void step(int64_t count = 1) {
    left_ -= count;
    if (left_ < 0) [[unlikely]] {
      left_ = sdk::kParallelGrain;
      threads_.check_cancelled();
    }
  }

  /// The same order, of which each comparison is a step.
  template <typename Order>
  auto paced(Order precedes) {
    return [this, precedes](const auto& left, const auto& right) {
      step();
      return precedes(left, right);
    };
  }

  /// A vector of zeros. The first touch of that much memory takes long, so it is made in steps.
  template <typename T>
  std::vector<T> zeros(int64_t count) {
    std::vector<T> items;
    items.reserve(count);
    while (std::ssize(items) < count) {
      const int64_t more = std::min(count - std::ssize(items), sdk::kParallelGrain);
      items.resize(items.size() + more);
      step(more);
    }
    return items;
  }

 private:
  sdk::Threads threads_;
  int64_t left_ = sdk::kParallelGrain;
};

}  // namespace tenon::sort
