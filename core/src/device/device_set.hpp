#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string_view>
#include <tuple>
#include <vector>

#include "device/device_state.hpp"

namespace tenon::detail {

/// The devices that one runtime has opened. Each stays open until the runtime ends.
class DeviceSet {
 public:
  explicit DeviceSet(RuntimeState& runtime);

  [[nodiscard]] DeviceState& host() { return host_; }

  /// Opens the host's device, if it is not open and a plugin now provides it.
  void open_host();

  /// A device such as "cuda:1". `stream` is the host's own, or null.
  DeviceState& open(std::string_view name, void* stream);

  /// The device that DLPack names by these numbers.
  DeviceState& open_dlpack(int type, int index);

  /// Every kind of device, with how many there are.
  std::vector<DeviceInfo> survey();

  void trim();

 private:
  const DeviceKind& find_kind(std::string_view name);
  std::vector<const DeviceKind*> all_kinds();
  DeviceState& open(const DeviceKind& kind, int index, void* stream);
  void open_plugins_for(const DeviceKind& kind);

  RuntimeState& runtime_;
  TenonThreads host_threads_;
  DeviceState host_;

  std::recursive_mutex mutex_;
  std::map<std::tuple<const DeviceKind*, int, void*>, std::unique_ptr<DeviceState>> others_;
};

}  // namespace tenon::detail
