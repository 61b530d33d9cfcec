#pragma once

#include <tenon/core/observer.hpp>

namespace tenon::train {

/// The observer that puts a thread's work on the tape, and refuses what would lose a gradient.
CallObserver& recorder();

/// While it lives, this thread only repeats calls that were accepted before, or that are a graph's.
class Differentiating {
 public:
  Differentiating();
  Differentiating(const Differentiating&) = delete;
  Differentiating& operator=(const Differentiating&) = delete;
  ~Differentiating();
};

}  // namespace tenon::train
