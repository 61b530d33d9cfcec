/// A gradient that is written, and not added, lasts until the next backward pass.
#pragma once

#include <atomic>
#include <memory>
#include <tenon/core/tensor.hpp>

namespace tenon::train {

struct Pass {
  std::atomic<bool> is_latest = true;
};

/// Ends this thread's pass before. Real tensors, and each builder's, have passes of their own.
std::shared_ptr<Pass> next_pass(const Tensor& result);

}  // namespace tenon::train
