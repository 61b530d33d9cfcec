#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <utility>

#include "device/device_set.hpp"
#include "plugin/plugin_set.hpp"

namespace tenon::detail {

/// All that belongs to one runtime: its plugins, and the devices opened from them, which close
/// first. Handles and tensors count references to it, so nothing that it owns may hold one of
/// those.
class RuntimeState : public PluginSet {
 public:
  RuntimeState(RuntimeOptions options, const TenonHost& host_table)
      : PluginSet(*this, std::move(options), host_table), devices_(*this) {
    devices_.open_host();
  }

  void retain() { references_.fetch_add(1, std::memory_order_relaxed); }

  void release() {
    if (references_.fetch_sub(1, std::memory_order_acq_rel) == 1) {
      delete this;
    }
  }

  [[nodiscard]] DeviceSet& devices() { return devices_; }
  [[nodiscard]] DeviceState& host() { return devices_.host(); }

  /// What the typed wrappers' names resolved to, by their cache slots.
  std::array<std::atomic<const OperatorState*>, 1024> typed_operators{};

 private:
  ~RuntimeState() = default;

  std::atomic<int64_t> references_ = 0;
  DeviceSet devices_;
};

}  // namespace tenon::detail
