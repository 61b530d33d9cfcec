#include "cuda_device.hpp"

#include <array>
#include <mutex>
#include <optional>
#include <shared_mutex>
#include <string>
#include <string_view>

#include "cuda/copy.hpp"

namespace tenon::cuda {
namespace {

using sdk::DeviceContext;

cudaStream_t stream_of(const DeviceContext& ctx) { return static_cast<cudaStream_t>(ctx.stream()); }

/// Recordings share it, so that the plugin's own device-wide waits can keep clear of them.
std::shared_mutex capture_mutex;

TenonCudaDevice properties_of(int index) {
  CurrentDevice::require(index);
  const auto property = [index](cudaDeviceAttr attribute) {
    int value = 0;
    check(cudaDeviceGetAttribute(&value, attribute, index), "opening the device");
    return value;
  };

  TenonCudaDevice table{};
  table.struct_size = sizeof(TenonCudaDevice);
  table.index = index;
  table.architecture = (10 * property(cudaDevAttrComputeCapabilityMajor)) +
                       property(cudaDevAttrComputeCapabilityMinor);
  table.multiprocessors = property(cudaDevAttrMultiProcessorCount);
  table.shared_bytes = property(cudaDevAttrMaxSharedMemoryPerBlockOptin);
  table.enter_capture = [] { capture_mutex.lock_shared(); };
  table.leave_capture = [] { capture_mutex.unlock_shared(); };
  return table;
}

/// It is checked before anything is enqueued on it.
cudaStream_t hosts_stream(const DeviceContext& ctx) {
  int index = 0;
  check(cudaStreamGetDevice(stream_of(ctx), &index), "opening the device");
  sdk::require(index == ctx.index(), "the stream belongs to GPU ", index, ", not to GPU ",
               ctx.index());
  return stream_of(ctx);
}

/// None for memory of the host.
std::optional<int> gpu_of(const void* memory) {
  cudaPointerAttributes attributes{};
  check(cudaPointerGetAttributes(&attributes, memory), "finding the GPU of a copy's source");
  return attributes.type == cudaMemoryTypeDevice ? std::optional(attributes.device) : std::nullopt;
}

}  // namespace

int CudaDevice::count(sdk::Context& /*ctx*/) {
  // Without this, the runtime would call a missing driver too old.
  int driver_version = 0;
  if (cudaDriverGetVersion(&driver_version) == cudaSuccess && driver_version == 0) {
    throw sdk::Failure(TENON_DEVICE_ERROR, "no NVIDIA driver is installed");
  }

  int count = 0;
  check(cudaGetDeviceCount(&count), "looking for GPUs");
  return count;
}

CudaDevice::CudaDevice(DeviceContext& ctx, const CurrentDevice& /*current*/)
    : table_(properties_of(ctx.index())),
      has_peers_(count(ctx) > 1),
      captures_(allows_capture(ctx)),
      own_stream_(ctx.stream() == nullptr ? make_stream(cudaStreamDefault) : nullptr),
      stream_(own_stream_ != nullptr ? own_stream_.get() : hosts_stream(ctx)),
      memory_(ctx.index(), stream_),
      faults_(stream_),
      kernels_(ctx, table_.architecture),
      launcher_(stream_, memory_),
      uploads_(stream_),
      downloads_(stream_) {
  table_.faults = faults_.faults();
  table_.self = this;
  table_.find_kernel = &find_kernel;
  table_.launch = &launch;
  table_.flush = &flush;
  ctx.set_stream(stream_);
}

CudaDevice::~CudaDevice() {
  closing_.emplace(table_.index);
  cudaStreamSynchronize(stream_);
}

void* CudaDevice::allocate(DeviceContext& /*ctx*/, uint64_t bytes) {
  return memory_.allocate(bytes);
}

void CudaDevice::deallocate(DeviceContext& /*ctx*/, void* memory, uint64_t bytes) noexcept {
  launcher_.deallocate(memory, bytes);
}

void CudaDevice::trim(DeviceContext& /*ctx*/) noexcept { memory_.trim(); }

void CudaDevice::copy(DeviceContext& ctx, sdk::CopyKind kind, void* to, const void* from,
                      uint64_t bytes) {
  const CurrentDevice current(table_.index);
  if (kind == sdk::CopyKind::on_device) {
    copy_within(ctx, to, from, bytes);
    return;
  }

  if (stream_of(ctx) != stream_) {
    sdk::unsupported("a copy between the host and the GPU cannot be recorded");
  }
  launcher_.flush();
  if (kind == sdk::CopyKind::to_device) {
    uploads_.upload(static_cast<std::byte*>(to), static_cast<const std::byte*>(from), bytes);
  } else {
    downloads_.download(static_cast<std::byte*>(to), static_cast<const std::byte*>(from), bytes);
    faults_.throw_if_reported();
  }
}

void CudaDevice::copy_within(DeviceContext& ctx, void* to, const void* from, uint64_t bytes) {
  // A plain copy may not reach into another GPU's pool, as no peer access is enabled.
  const int source = has_peers_ ? gpu_of(from).value_or(table_.index) : table_.index;
  if (source == table_.index && launcher_.has_batch()) {
    // As a kernel it does not cut the batch in two.
    const std::array shape = {static_cast<int64_t>(bytes)};
    const std::array strides = {int64_t{1}};
    make_dense(ctx, {sdk::DType::uint8, shape, strides, const_cast<void*>(from)},
               {sdk::DType::uint8, shape, strides, to});
    return;
  }

  launcher_.flush();
  check(source == table_.index
            ? cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream_of(ctx))
            : cudaMemcpyPeerAsync(to, table_.index, from, source, bytes, stream_of(ctx)),
        "enqueuing a copy");
}

void CudaDevice::make_dense(DeviceContext& ctx, const sdk::TensorView& from,
                            const sdk::TensorView& to) {
  copy_tensor(Gpu(table_, ctx, ctx.stream()), from, to);
}

void CudaDevice::synchronize(DeviceContext& ctx) {
  const CurrentDevice current(table_.index);
  launcher_.flush();
  check(cudaStreamSynchronize(stream_of(ctx)), "waiting for the GPU");
  faults_.throw_if_reported();
}

void* CudaDevice::record_event(DeviceContext& ctx) {
  const CurrentDevice current(table_.index);
  launcher_.flush();
  OwnedEvent event = make_event();
  check(cudaEventRecord(event.get(), stream_of(ctx)), "recording an event");
  return event.release();
}

void CudaDevice::wait_event(DeviceContext& ctx, void* event) {
  const CurrentDevice current(table_.index);
  check(cudaStreamWaitEvent(stream_of(ctx), static_cast<cudaEvent_t>(event)),
        "waiting for an event");
}

void CudaDevice::release_event(DeviceContext& /*ctx*/, void* event) noexcept {
  const CurrentDevice current(table_.index);
  cudaEventDestroy(static_cast<cudaEvent_t>(event));
}

void* CudaDevice::begin_recording(DeviceContext& /*ctx*/) {
  if (!captures_) {
    sdk::decline();
  }

  const CurrentDevice current(table_.index);
  OwnedStream stream = make_stream(cudaStreamNonBlocking);
  std::shared_lock lock(capture_mutex);

  // The relaxed mode lets this thread and others allocate, compile and copy meanwhile.
  check(cudaStreamBeginCapture(stream.get(), cudaStreamCaptureModeRelaxed), "starting a recording");
  lock.release();
  return stream.release();
}

void* CudaDevice::end_recording(DeviceContext& ctx, void* stream) {
  const CurrentDevice current(table_.index);
  const std::shared_lock lock(capture_mutex, std::adopt_lock);
  const OwnedStream captured(static_cast<cudaStream_t>(stream));

  cudaGraph_t graph = nullptr;
  cudaError_t error = cudaStreamEndCapture(captured.get(), &graph);
  const Owned<cudaGraph_t, cudaGraphDestroy> owned_graph(graph);

  cudaGraphExec_t recording = nullptr;
  if (error == cudaSuccess) {
    error = cudaGraphInstantiate(&recording, graph);
  }
  if (error != cudaSuccess) {
    cudaGetLastError();
    ctx.log(sdk::LogLevel::info,
            sdk::to_text("a plan cannot be a CUDA graph: ", cudaGetErrorString(error)));
    sdk::decline();
  }
  return recording;
}

void CudaDevice::replay(DeviceContext& ctx, void* recording) {
  const CurrentDevice current(table_.index);
  check(cudaGraphLaunch(static_cast<cudaGraphExec_t>(recording), stream_of(ctx)),
        "replaying a recording");
}

void CudaDevice::release_recording(DeviceContext& /*ctx*/, void* recording) noexcept {
  const CurrentDevice current(table_.index);
  cudaGraphExecDestroy(static_cast<cudaGraphExec_t>(recording));
}

const void* CudaDevice::find_interface(const char* name) noexcept {
  static constexpr auto kCall = [](TenonDeviceCall* call, const auto& body) {
    return sdk::detail::on_device(call, [&](sdk::Device& device, DeviceContext& /*ctx*/) {
      auto& self = static_cast<CudaDevice&>(device);
      const CurrentDevice current(self.table_.index);
      body(self);
    });
  };
  static constexpr TenonStreamInterface kStreams{
      .struct_size = sizeof(TenonStreamInterface),
      .reserved = 0,
      .follow_host =
          [](TenonDeviceCall* call, TenonHostStreams streams) {
            return kCall(call, [=](CudaDevice& self) { self.follow_host(streams); });
          },
      .begin_batch =
          [](TenonDeviceCall* call, int64_t place) {
            return kCall(call, [=](CudaDevice& self) { self.launcher_.begin_batch(place); });
          },
      .end_batch =
          [](TenonDeviceCall* call) {
            return kCall(call, [=](CudaDevice& self) {
              self.launcher_.end_batch(sdk::Context(call->context));
            });
          }};

  if (std::string_view(name) == TENON_STREAM_INTERFACE) {
    return &kStreams;
  }
  return std::string_view(name) == TENON_CUDA_INTERFACE ? &table_ : nullptr;
}

void CudaDevice::follow_host(TenonHostStreams streams) {
  constexpr const char* kAction = "waiting for another library's work";
  if (streams == TENON_HOST_EVERY_STREAM) {
    const std::scoped_lock lock(capture_mutex);
    check(cudaDeviceSynchronize(), kAction);
  } else if (own_stream_ == nullptr) {
    const OwnedEvent event = make_event();
    check(cudaEventRecord(event.get(), cudaStreamLegacy), kAction);
    check(cudaStreamWaitEvent(stream_, event.get()), kAction);
  }
}

TenonStatus CudaDevice::launch(void* self, TenonContext* context, const TenonCudaLaunch* launch) {
  return sdk::detail::guarded(context,
                              [&] { static_cast<CudaDevice*>(self)->launcher_.launch(*launch); });
}

TenonStatus CudaDevice::flush(void* self, TenonContext* context) {
  return sdk::detail::guarded(context, [&] { static_cast<CudaDevice*>(self)->launcher_.flush(); });
}

TenonStatus CudaDevice::find_kernel(void* self, TenonContext* context, const char* source,
                                    const char* name, void** kernel) {
  return sdk::detail::guarded(context, [&] {
    std::string key = name;
    key += '@';
    sdk::append_text(key, reinterpret_cast<uintptr_t>(source));

    *kernel = static_cast<CudaDevice*>(self)->kernels_.find(
        sdk::Context(context), key, [&] { return KernelSource{.text = source, .names = {name}}; });
  });
}

}  // namespace tenon::cuda
