#pragma once

#include <tenon/abi.h>
#include <tenon/stream_interface.h>

#include <atomic>
#include <cstdint>
#include <exception>
#include <mutex>
#include <string>
#include <tenon/core/runtime_options.hpp>

#include "plugin/context.hpp"
#include "plugin/offer.hpp"

namespace tenon::detail {

/// A device with one stream. The host's exists before any plugin provides it, and is opened then.
class DeviceState {
 public:
  DeviceState(RuntimeState& runtime, bool is_host);

  DeviceState(const DeviceState&) = delete;
  DeviceState& operator=(const DeviceState&) = delete;
  ~DeviceState();

  /// `stream` and `threads` are the host's own, or null.
  void open(const DeviceKind& kind, int index, void* stream, const TenonThreads* threads);

  [[nodiscard]] bool is_open() const { return kind_.load(std::memory_order_acquire) != nullptr; }

  /// Throws if it is not open.
  [[nodiscard]] const DeviceKind& kind() const {
    const DeviceKind* kind = kind_.load(std::memory_order_acquire);
    if (kind == nullptr) [[unlikely]] {
      throw_missing();
    }
    return *kind;
  }

  [[nodiscard]] RuntimeState& runtime() const { return runtime_; }
  [[nodiscard]] bool is_host() const { return is_host_; }
  [[nodiscard]] int index() const { return opened_.index; }
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] void* handle() const { return opened_.device; }
  [[nodiscard]] void* stream() const { return opened_.stream; }
  [[nodiscard]] const TenonThreads* threads() const { return opened_.threads; }

  /// Whether a tiny tensor may keep its elements beside its header instead.
  [[nodiscard]] bool allows_inline_data() const { return is_host_ && allocator_ == nullptr; }

  /// `bytes` is not 0. Throws if there is no memory, or it would exceed the budget.
  [[nodiscard]] void* allocate(int64_t bytes);
  void deallocate(void* memory, int64_t bytes) noexcept;
  void trim();

  void copy(TenonCopyKind direction, void* to, const void* from, int64_t bytes);

  /// Tells whether the device could do it. A `recording_stream` replaces the device's own.
  bool make_dense(const TenonTensor& from, const TenonTensor& to, void* recording_stream = nullptr);

  void synchronize();

  /// Waits too, but leaves a failure for the next `synchronize` or copy to the host.
  void synchronize_quietly() noexcept;

  /// Whether it works on a stream that the host brought.
  [[nodiscard]] bool has_hosts_stream() const { return has_hosts_stream_; }

  [[nodiscard]] bool has_batches() const { return streams_.begin_batch != nullptr; }

  /// Holds later work back until all that `other`, of the same kind, has enqueued is done.
  void wait_for(DeviceState& other);

  const void* find_interface(const char* name);

  /// Calls one of the device's functions, and tells whether it succeeded rather than declined.
  template <typename Function, typename... Arguments>
  bool call(Function TenonDeviceDef::* function, Arguments... arguments) {
    return call_on(stream(), kind().functions.*function, arguments...);
  }

  template <typename Function, typename... Arguments>
  bool call(Function TenonStreamInterface::* function, Arguments... arguments) {
    return call_on(stream(), streams_.*function, arguments...);
  }

 private:
  template <typename Function, typename... Arguments>
  bool call_on(void* stream, Function function, Arguments... arguments) {
    const DeviceKind& provider = kind();
    if (function == nullptr) {
      return false;
    }

    Context context(*provider.plugin, provider.functions.data);
    TenonDeviceCall call = opened_;
    call.context = &context;
    call.stream = stream;
    if constexpr (std::is_void_v<decltype(function(&call, arguments...))>) {
      function(&call, arguments...);
      return true;
    } else {
      return context.succeeded(function(&call, arguments...));
    }
  }

  [[noreturn]] static void throw_missing();
  void* allocate_unbudgeted(int64_t bytes);
  void throw_kept_failure();

  RuntimeState& runtime_;
  bool is_host_;
  Allocator* allocator_;
  int64_t budget_;
  std::atomic<int64_t> bytes_in_use_ = 0;

  std::atomic<const DeviceKind*> kind_ = nullptr;
  TenonDeviceCall opened_{};
  TenonStreamInterface streams_{};
  bool has_hosts_stream_ = false;
  std::string name_;

  std::mutex failure_mutex_;
  std::exception_ptr kept_failure_;
};

}  // namespace tenon::detail
