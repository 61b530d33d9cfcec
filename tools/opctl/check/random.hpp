#pragma once

#include <cstdint>
#include <iterator>

namespace tenon::opctl::check {

/// SplitMix64. Unlike the standard distributions, it gives the same cases with every library.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  /// A number from 0 up to `end`, which is positive.
  int64_t below(int64_t end) {
    uint64_t bits = state_ += 0x9E3779B97F4A7C15U;
    bits = (bits ^ (bits >> 30U)) * 0xBF58476D1CE4E5B9U;
    bits = (bits ^ (bits >> 27U)) * 0x94D049BB133111EBU;
    return static_cast<int64_t>((bits ^ (bits >> 31U)) % static_cast<uint64_t>(end));
  }

  bool one_in(int64_t count) { return below(count) == 0; }

  /// A number from 0 up to 1.
  double fraction() {
    constexpr int64_t kSteps = int64_t{1} << 20U;
    return static_cast<double>(below(kSteps)) / kSteps;
  }

  /// One of some items.
  template <typename Items>
  auto pick(const Items& items) {
    return items[below(std::ssize(items))];
  }

 private:
  uint64_t state_;
};

}  // namespace tenon::opctl::check
