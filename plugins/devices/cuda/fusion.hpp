#pragma once

#include <tenon/sdk/kernel.hpp>

namespace tenon::cuda {

/// Runs a group of elementwise operators as one kernel. Which form of that kernel serves depends on
/// how the data is aligned, so each run chooses; that costs far less than the launch.
class Fusion {
 public:
  explicit Fusion(sdk::PrepareContext& ctx);

  static void run(sdk::KernelContext& ctx);
};

}  // namespace tenon::cuda
