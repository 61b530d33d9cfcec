#pragma once

#include <mutex>

#include "handles.hpp"

namespace tenon::cuda {

/// The host's side of the prelude's `report_fault`. A trap would end all use of the GPU, so a
/// kernel that finds bad input writes to host memory instead, where looking costs nothing.
class FaultChannel {
 public:
  explicit FaultChannel(cudaStream_t stream);

  /// What kernels pass to `report_fault`.
  [[nodiscard]] void* faults() const { return faults_.get(); }

  /// Fails with what a kernel has reported, if any has, and makes way for the next report.
  void throw_if_reported();

 private:
  cudaStream_t stream_;
  std::mutex mutex_;
  OwnedPinnedMemory report_;
  Owned<void*, cudaFree> faults_;
};

}  // namespace tenon::cuda
