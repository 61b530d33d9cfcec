#pragma once

#include "base/limits.hpp"
#include "base/raise.hpp"

namespace tenon::detail {

/// Counts one decomposition on this thread, so that an endless one is an error and not a crash.
class NestedDecomposition {
 public:
  NestedDecomposition() {
    if (depth_ >= kMaxDecompositionDepth) {
      blame_plugin("its decomposition leads back to itself");
    }
    ++depth_;
  }

  NestedDecomposition(const NestedDecomposition&) = delete;
  NestedDecomposition& operator=(const NestedDecomposition&) = delete;
  ~NestedDecomposition() { --depth_; }

 private:
  static inline thread_local int depth_ = 0;
};

}  // namespace tenon::detail
