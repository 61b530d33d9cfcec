#pragma once

#include <cuda_runtime_api.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

namespace tenon::test {

/// What stands in for CUDA's runtime: GPUs whose memory is the host's. Their streams work as late
/// as CUDA allows, only when something waits for them, so that each missing wait shows.
struct StandIn {
  static constexpr int kGpus = 3;

  /// The driver can load nothing that nvcc compiled on this one, which has no memory pools either.
  static constexpr int kGpuWithoutNvccCode = 2;

  bool has_driver = true;
  bool refuses_graph_updates = false;
  cudaError_t last_error = cudaSuccess;

  int64_t launches = 0;       ///< Outside graphs, or while they are captured.
  int64_t nvcc_launches = 0;  ///< They are among the launches.
  int64_t replays = 0;
  int64_t instantiations = 0;
  int64_t captures = 0;
  int64_t device_synchronizations = 0;
  int gpu_of_last_launch = -1;

  /// Whether a call has needed a GPU's context, which CUDA would then have made.
  std::array<bool, kGpus> has_context = {};
};

StandIn& stand_in();

inline int current_gpu() {
  int index = -1;
  cudaGetDevice(&index);
  return index;
}

/// A kernel as the stand-in runs it.
struct StandInKernel {
  std::vector<size_t> parameter_sizes;
  std::function<void(dim3 blocks, dim3 threads, void** arguments)> run;
};

/// What the GPUs are like. A program has one of these, which it defines itself.
struct StandInModel {
  int architecture;
  int multiprocessors;
  int fresh_byte;  ///< What new memory holds.

  /// Whether cuBLASLt, cuDNN and nvcc's kernels take calls, which they then count and do not do.
  bool has_libraries;

  StandInKernel (*load)(const void* image);
};

extern const StandInModel kStandInModel;

}  // namespace tenon::test
