#pragma once

#include <tenon/stream_interface.h>

#include <optional>
#include <tenon/device.hpp>

#include "cuda/interface.h"
#include "fault_channel.hpp"
#include "handles.hpp"
#include "kernel_cache.hpp"
#include "launcher.hpp"
#include "memory_pool.hpp"
#include "staging.hpp"

namespace tenon::cuda {

/// One GPU, and one stream on it: the host's, or else its own. That one keeps order with the
/// legacy default stream, which is where a host works that names no stream, or names stream 0.
class CudaDevice : public sdk::Device {
 public:
  static int count(sdk::Context& ctx);

  explicit CudaDevice(sdk::DeviceContext& ctx) : CudaDevice(ctx, CurrentDevice(ctx.index())) {}
  ~CudaDevice() override;

  void* allocate(sdk::DeviceContext& ctx, uint64_t bytes) override;
  void deallocate(sdk::DeviceContext& ctx, void* memory, uint64_t bytes) noexcept override;
  void trim(sdk::DeviceContext& ctx) noexcept override;

  void copy(sdk::DeviceContext& ctx, sdk::CopyKind kind, void* to, const void* from,
            uint64_t bytes) override;
  void make_dense(sdk::DeviceContext& ctx, const sdk::TensorView& from,
                  const sdk::TensorView& to) override;

  void synchronize(sdk::DeviceContext& ctx) override;
  void* record_event(sdk::DeviceContext& ctx) override;
  void wait_event(sdk::DeviceContext& ctx, void* event) override;
  void release_event(sdk::DeviceContext& ctx, void* event) noexcept override;

  void* begin_recording(sdk::DeviceContext& ctx) override;
  void* end_recording(sdk::DeviceContext& ctx, void* stream) override;
  void replay(sdk::DeviceContext& ctx, void* recording) override;
  void release_recording(sdk::DeviceContext& ctx, void* recording) noexcept override;

  const void* find_interface(const char* name) noexcept override;

  [[nodiscard]] const TenonCudaDevice& table() const { return table_; }
  [[nodiscard]] KernelCache& kernels() { return kernels_; }

 private:
  /// The members are made while the GPU is the current one.
  CudaDevice(sdk::DeviceContext& ctx, const CurrentDevice& current);

  static TenonStatus find_kernel(void* self, TenonContext* context, const char* source,
                                 const char* name, void** kernel);

  static TenonStatus launch(void* self, TenonContext* context, const TenonCudaLaunch* launch);
  static TenonStatus flush(void* self, TenonContext* context);

  void follow_host(TenonHostStreams streams);
  void copy_within(sdk::DeviceContext& ctx, void* to, const void* from, uint64_t bytes);

  /// It ends last, so that the other members end while the GPU is the current one.
  std::optional<CurrentDevice> closing_;

  TenonCudaDevice table_;
  bool has_peers_;
  bool captures_;
  OwnedStream own_stream_;
  cudaStream_t stream_;
  MemoryPool memory_;
  FaultChannel faults_;
  KernelCache kernels_;
  Launcher launcher_;

  // Each direction has its own, as a download holds on to it while it waits for the stream.
  Staging uploads_;
  Staging downloads_;
};

}  // namespace tenon::cuda
