#pragma once

#include <cstdint>
#include <shared_mutex>
#include <unordered_map>

#include "cuda/interface.h"
#include "launch_graphs.hpp"
#include "memory_pool.hpp"

namespace tenon::cuda {

/// Launches kernels on a stream: at once, or while the calling thread has a batch open, together.
/// The GPU must be the current one, except for `deallocate`.
class Launcher {
 public:
  Launcher(cudaStream_t stream, MemoryPool& memory)
      : stream_(stream), memory_(memory), graphs_(stream) {}

  void launch(const TenonCudaLaunch& launch);

  void begin_batch(int64_t place);
  void end_batch(const sdk::Context& ctx);
  [[nodiscard]] bool has_batch() const;

  /// Enqueues what the batch holds, if there is one.
  void flush();

  /// A block that the batch may still use is kept from other threads until that is enqueued.
  void deallocate(void* memory, uint64_t bytes) noexcept;

 private:
  const ParameterSizes& parameters_of(void* kernel);

  cudaStream_t stream_;
  MemoryPool& memory_;
  LaunchGraphs graphs_;

  std::shared_mutex mutex_;
  std::unordered_map<void*, ParameterSizes> parameters_;
};

}  // namespace tenon::cuda
