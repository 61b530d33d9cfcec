#include "device/device_state.hpp"

#include <utility>

#include "base/read_struct.hpp"
#include "device/runtime_state.hpp"

namespace tenon::detail {

DeviceState::DeviceState(RuntimeState& runtime, bool is_host)
    : runtime_(runtime),
      is_host_(is_host),
      allocator_(is_host ? runtime.options().allocator.get() : nullptr),
      budget_(runtime.options().memory_budget) {}

// NOLINTNEXTLINE(bugprone-exception-escape): `close` returns nothing, so nothing is thrown.
DeviceState::~DeviceState() {
  if (is_open()) {
    call(&TenonDeviceDef::close);
  }
}

void DeviceState::open(const DeviceKind& kind, int index, void* stream,
                       const TenonThreads* threads) {
  Context context(*kind.plugin, kind.functions.data);
  TenonDeviceCall opening{.struct_size = sizeof(TenonDeviceCall),
                          .index = index,
                          .context = &context,
                          .device = nullptr,
                          .stream = stream,
                          .threads = threads};
  context.require_success(kind.functions.open(&opening));

  opened_ = opening;
  opened_.context = nullptr;
  opened_.stream = stream != nullptr ? stream : opening.stream;
  opened_.threads = threads != nullptr ? threads : opening.threads;
  name_ = index == 0 ? kind.name : format("{}:{}", kind.name, index);
  has_hosts_stream_ = stream != nullptr;
  if (kind.functions.find_interface != nullptr) {
    if (const void* table = kind.functions.find_interface(&opening, TENON_STREAM_INTERFACE)) {
      streams_ = read_struct(static_cast<const TenonStreamInterface*>(table));
    }
  }
  kind_.store(&kind, std::memory_order_release);
}

void DeviceState::throw_missing() {
  raise(ErrorCode::unsupported, "no loaded plugin provides a device with host memory");
}

void* DeviceState::allocate(int64_t bytes) {
  if (budget_ == 0) {
    return allocate_unbudgeted(bytes);
  }

  int64_t in_use = bytes_in_use_.load();
  do {
    if (bytes > budget_ - in_use) {
      raise(ErrorCode::out_of_memory,
            "{} more bytes would exceed the memory budget of {} on {}\n{} are in use", bytes,
            budget_, name_, in_use);
    }
  } while (!bytes_in_use_.compare_exchange_weak(in_use, in_use + bytes));

  try {
    return allocate_unbudgeted(bytes);
  } catch (...) {
    bytes_in_use_ -= bytes;
    throw;
  }
}

void* DeviceState::allocate_unbudgeted(int64_t bytes) {
  void* memory = nullptr;
  if (allocator_ != nullptr) {
    memory = allocator_->allocate(bytes, TENON_ALIGNMENT);
  } else {
    call(&TenonDeviceDef::allocate, static_cast<uint64_t>(bytes), &memory);
  }

  if (memory == nullptr) {
    raise(ErrorCode::out_of_memory, "out of memory: {} bytes cannot be had on {}", bytes, name_);
  }
  return memory;
}

// NOLINTNEXTLINE(bugprone-exception-escape): the device is open, as it gave this memory.
void DeviceState::deallocate(void* memory, int64_t bytes) noexcept {
  if (allocator_ != nullptr) {
    allocator_->deallocate(memory, bytes);
  } else {
    call(&TenonDeviceDef::deallocate, memory, static_cast<uint64_t>(bytes));
  }

  if (budget_ != 0) {
    bytes_in_use_ -= bytes;
  }
}

void DeviceState::trim() { call(&TenonDeviceDef::trim); }

void DeviceState::copy(TenonCopyKind direction, void* to, const void* from, int64_t bytes) {
  if (bytes > 0 &&
      !call(&TenonDeviceDef::copy, direction, to, from, static_cast<uint64_t>(bytes))) {
    blame_plugin("the device {} declined a copy", name_);
  }
  if (direction == TENON_COPY_TO_HOST) {
    throw_kept_failure();
  }
}

bool DeviceState::make_dense(const TenonTensor& from, const TenonTensor& to,
                             void* recording_stream) {
  return call_on(recording_stream != nullptr ? recording_stream : stream(),
                 kind().functions.make_dense, &from, &to);
}

void DeviceState::synchronize() {
  call(&TenonDeviceDef::synchronize);
  throw_kept_failure();
}

void DeviceState::synchronize_quietly() noexcept {
  try {
    call(&TenonDeviceDef::synchronize);
  } catch (...) {
    const std::scoped_lock lock(failure_mutex_);
    kept_failure_ = kept_failure_ ? kept_failure_ : std::current_exception();
  }
}

void DeviceState::throw_kept_failure() {
  const std::scoped_lock lock(failure_mutex_);
  if (kept_failure_) {
    std::rethrow_exception(std::exchange(kept_failure_, nullptr));
  }
}

void DeviceState::wait_for(DeviceState& other) {
  void* event = nullptr;
  if (!other.call(&TenonDeviceDef::record_event, &event)) {
    other.synchronize();
    return;
  }

  const auto release = [&other](void* recorded) {
    other.call(&TenonDeviceDef::release_event, recorded);
  };
  const std::unique_ptr<void, decltype(release)> guard(event, release);
  if (!call(&TenonDeviceDef::wait_event, event)) {
    other.synchronize();
  }
}

const void* DeviceState::find_interface(const char* name) {
  const DeviceKind& provider = kind();
  if (provider.functions.find_interface == nullptr) {
    return nullptr;
  }

  Context context(*provider.plugin, provider.functions.data);
  TenonDeviceCall call = opened_;
  call.context = &context;
  return provider.functions.find_interface(&call, name);
}

}  // namespace tenon::detail
