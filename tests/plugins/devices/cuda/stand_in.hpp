#pragma once

#include <cstdint>

namespace tenon::test {

/// What stands in for CUDA's runtime in this program: two GPUs whose memory is the host's, and
/// which count their kernels instead of running them.
struct StandIn {
  bool has_driver = true;
  int current_gpu = 0;

  int64_t launches = 0;
  int64_t replays = 0;
  int gpu_of_last_launch = -1;
};

StandIn& stand_in();

}  // namespace tenon::test
