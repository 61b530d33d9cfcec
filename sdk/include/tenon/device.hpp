/// What a plugin needs to supply a device.
#pragma once

#include <tenon/abi.h>

#include <cstdint>
#include <span>
#include <tenon/plugin.hpp>  // IWYU pragma: export

namespace tenon::sdk {

/// What a device's functions work with.
class DeviceContext : public Context {
 public:
  explicit DeviceContext(TenonDeviceCall& call) : Context(call.context), call_(&call) {}

  /// Which of the devices of its kind this is.
  [[nodiscard]] int index() const { return call_->index; }

  /// The stream that orders the work. While opening it is the host's own, or null.
  [[nodiscard]] void* stream() const { return call_->stream; }

  /// Whether there are threads yet. While opening, there are if the host brought its own.
  [[nodiscard]] bool has_threads() const { return call_->threads != nullptr; }
  [[nodiscard]] Threads threads() const { return Threads(call_->threads); }

  /// While opening: gives the device its stream or its threads, which it goes on owning.
  void set_stream(void* stream) { call_->stream = stream; }
  void set_threads(const TenonThreads* threads) { call_->threads = threads; }

 private:
  TenonDeviceCall* call_;
};

enum class CopyKind : TenonCopyKind {
  to_device = TENON_COPY_TO_DEVICE,
  to_host = TENON_COPY_TO_HOST,
  on_device = TENON_COPY_ON_DEVICE,
};

/// An opened device. A subclass is constructed from a `DeviceContext&`, and may have a
/// `static int count(Context&)` that fails with the reason when there is none. TenonDeviceDef holds
/// each function's contract. All of them may be called on several threads at once.
class Device {
 public:
  Device() = default;
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  virtual ~Device() = default;

  virtual void* allocate(DeviceContext& ctx, uint64_t bytes) = 0;
  virtual void deallocate(DeviceContext& ctx, void* memory, uint64_t bytes) noexcept = 0;
  virtual void trim(DeviceContext& /*ctx*/) noexcept {}

  virtual void copy(DeviceContext& ctx, CopyKind kind, void* to, const void* from,
                    uint64_t bytes) = 0;
  virtual void make_dense(DeviceContext& /*ctx*/, const TensorView& /*from*/,
                          const TensorView& /*to*/) {
    decline();
  }

  virtual void synchronize(DeviceContext& /*ctx*/) {}

  /// A device without events declines, and the host synchronizes instead.
  virtual void* record_event(DeviceContext& /*ctx*/) { decline(); }
  virtual void wait_event(DeviceContext& /*ctx*/, void* /*event*/) {}
  virtual void release_event(DeviceContext& /*ctx*/, void* /*event*/) noexcept {}

  /// Returns the stream to record on, and then the recording.
  virtual void* begin_recording(DeviceContext& /*ctx*/) { decline(); }
  virtual void* end_recording(DeviceContext& /*ctx*/, void* /*stream*/) { decline(); }
  virtual void replay(DeviceContext& /*ctx*/, void* /*recording*/) {}
  virtual void release_recording(DeviceContext& /*ctx*/, void* /*recording*/) noexcept {}

  virtual const void* find_interface(const char* /*name*/) noexcept { return nullptr; }
};

/// The device that a fusion kernel runs on.
template <typename Subclass>
Subclass& device_of(const DeviceWorkContext& ctx) {
  return static_cast<Subclass&>(*static_cast<Device*>(ctx.raw_call().device));
}

/// The steps that a fusion kernel is to run.
inline std::span<const TenonGroupStep* const> group_steps(const DeviceWorkContext& ctx) {
  const TenonGroup& group = *ctx.raw_call().group;
  return {group.steps, static_cast<size_t>(group.step_count)};
}

/// Makes a kernel the back end that runs a device's groups of elementwise operators.
inline TenonKernelDef fusion_kernel(KernelFunction function) {
  return detail::function_kernel(function, {.strided = true});
}

template <PreparedKernel Kernel>
TenonKernelDef fusion_kernel() {
  return detail::prepared_kernel<Kernel>({.strided = true});
}

/// What the host needs to know of a kind of device.
struct DeviceOptions {
  int dlpack_type = 12;  ///< Its DLDeviceType; the default is kDLExtDev.
  bool host_memory = false;
  TenonKernelDef fusion = {};
};

namespace detail {

template <typename Body>
TenonStatus on_device(TenonDeviceCall* call, const Body& body) {
  DeviceContext ctx(*call);
  return guarded(call->context, [&] { body(*static_cast<Device*>(call->device), ctx); });
}

inline void connect_memory(TenonDeviceDef& definition) {
  definition.allocate = [](TenonDeviceCall* call, uint64_t bytes, void** memory) {
    return on_device(call, [&](Device& self, auto& ctx) { *memory = self.allocate(ctx, bytes); });
  };
  definition.deallocate = [](TenonDeviceCall* call, void* memory, uint64_t bytes) {
    on_device(call, [&](Device& self, auto& ctx) { self.deallocate(ctx, memory, bytes); });
  };
  definition.trim = [](TenonDeviceCall* call) {
    on_device(call, [](Device& self, auto& ctx) { self.trim(ctx); });
  };
  definition.copy = [](TenonDeviceCall* call, TenonCopyKind kind, void* to, const void* from,
                       uint64_t bytes) {
    return on_device(call, [&](Device& self, auto& ctx) {
      self.copy(ctx, static_cast<CopyKind>(kind), to, from, bytes);
    });
  };
  definition.make_dense = [](TenonDeviceCall* call, const TenonTensor* from,
                             const TenonTensor* to) {
    return on_device(call, [&](Device& self, auto& ctx) {
      self.make_dense(ctx, TensorView(*from), TensorView(*to));
    });
  };
}

inline void connect_streams(TenonDeviceDef& definition) {
  definition.synchronize = [](TenonDeviceCall* call) {
    return on_device(call, [](Device& self, auto& ctx) { self.synchronize(ctx); });
  };
  definition.record_event = [](TenonDeviceCall* call, void** event) {
    return on_device(call, [&](Device& self, auto& ctx) { *event = self.record_event(ctx); });
  };
  definition.wait_event = [](TenonDeviceCall* call, void* event) {
    return on_device(call, [&](Device& self, auto& ctx) { self.wait_event(ctx, event); });
  };
  definition.release_event = [](TenonDeviceCall* call, void* event) {
    on_device(call, [&](Device& self, auto& ctx) { self.release_event(ctx, event); });
  };
}

inline void connect_recording(TenonDeviceDef& definition) {
  definition.begin_recording = [](TenonDeviceCall* call, void** stream) {
    return on_device(call, [&](Device& self, auto& ctx) { *stream = self.begin_recording(ctx); });
  };
  definition.end_recording = [](TenonDeviceCall* call, void* stream, void** recording) {
    return on_device(
        call, [&](Device& self, auto& ctx) { *recording = self.end_recording(ctx, stream); });
  };
  definition.replay = [](TenonDeviceCall* call, void* recording) {
    return on_device(call, [&](Device& self, auto& ctx) { self.replay(ctx, recording); });
  };
  definition.release_recording = [](TenonDeviceCall* call, void* recording) {
    on_device(call, [&](Device& self, auto& ctx) { self.release_recording(ctx, recording); });
  };
}

}  // namespace detail

/// Adds a kind of device, which `Subclass` of Device implements.
template <typename Subclass>
void add_device(Plugin& plugin, const char* name, const DeviceOptions& options = {}) {
  TenonDeviceDef definition{};
  definition.struct_size = sizeof(TenonDeviceDef);
  definition.flags = options.host_memory ? TENON_DEVICE_HOST_MEMORY : 0;
  definition.name = name;
  definition.dlpack_type = options.dlpack_type;
  definition.fusion = options.fusion.run != nullptr ? &options.fusion : nullptr;

  if constexpr (requires(Context& ctx) { Subclass::count(ctx); }) {
    definition.count = [](TenonContext* context, int32_t* count) {
      Context ctx(context);
      return detail::guarded(context, [&] { *count = Subclass::count(ctx); });
    };
  }
  definition.open = [](TenonDeviceCall* call) {
    DeviceContext ctx(*call);
    return detail::guarded(call->context,
                           [&] { call->device = static_cast<Device*>(new Subclass(ctx)); });
  };
  definition.close = [](TenonDeviceCall* call) { delete static_cast<Device*>(call->device); };
  definition.find_interface = [](TenonDeviceCall* call, const char* wanted) {
    return static_cast<Device*>(call->device)->find_interface(wanted);
  };

  detail::connect_memory(definition);
  detail::connect_streams(definition);
  if (!options.host_memory) {
    detail::connect_recording(definition);
  }
  detail::check(detail::host->add_device(plugin.context().raw_context(), &definition));
}

}  // namespace tenon::sdk
