#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

namespace tenon::test {

/// What stands in for CUDA's runtime in this program: GPUs whose memory is the host's, and which
/// count their kernels instead of running them.
struct StandIn {
  static constexpr int kGpus = 3;

  /// The driver can load nothing that nvcc compiled on this one.
  static constexpr int kGpuWithoutNvccCode = 2;

  bool has_driver = true;
  int current_gpu = 0;
  cudaError_t last_error = cudaSuccess;

  int64_t launches = 0;
  int64_t nvcc_launches = 0;  ///< They are among the launches.
  int64_t replays = 0;
  int gpu_of_last_launch = -1;
};

StandIn& stand_in();

}  // namespace tenon::test
