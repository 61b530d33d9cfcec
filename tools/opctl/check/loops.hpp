#pragma once

#include <tenon/abi.h>

#include <cstdint>

namespace tenon::opctl::check {

/// How the pieces of a kernel's loops are run.
enum class Sharing : uint8_t {
  none,         ///< As one piece.
  backward,     ///< One after another, from the last, as if by several workers.
  interleaved,  ///< On threads that interrupt each other.
  together,     ///< On threads that run at once.
};

/// Threads to lend to kernels, which split each loop as finely as its grain allows.
class Loops {
 public:
  Loops(Sharing sharing, uint64_t seed);

  Loops(const Loops&) = delete;
  Loops& operator=(const Loops&) = delete;

  [[nodiscard]] const TenonThreads* threads() const { return &threads_; }

  /// Whether any loop had more than one piece.
  [[nodiscard]] bool have_split() const { return split_count_ > 0; }

 private:
  void cover(int64_t total, int64_t grain, TenonTask task, void* closure);

  TenonThreads threads_;
  Sharing sharing_;
  uint64_t seed_;
  int64_t split_count_ = 0;
  bool is_within_loop_ = false;
};

}  // namespace tenon::opctl::check
