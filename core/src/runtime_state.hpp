#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>
#include <set>
#include <string>
#include <string_view>
#include <tenon/core/runtime.hpp>

#include "device/device_set.hpp"
#include "plugin/loader.hpp"
#include "plugin/registry.hpp"

namespace tenon::detail {

/// All that belongs to one runtime. Handles and tensors count references to it, so nothing that it
/// owns may hold one of those.
class RuntimeState {
 public:
  explicit RuntimeState(RuntimeOptions options);

  void retain() { references_.fetch_add(1, std::memory_order_relaxed); }

  void release() {
    if (references_.fetch_sub(1, std::memory_order_acq_rel) == 1) {
      delete this;
    }
  }

  [[nodiscard]] const RuntimeOptions& options() const { return options_; }
  [[nodiscard]] Registry& registry() { return registry_; }
  [[nodiscard]] Loader& loader() { return loader_; }
  [[nodiscard]] DeviceSet& devices() { return devices_; }
  [[nodiscard]] DeviceState& host() { return devices_.host(); }

  void log(LogLevel level, std::string_view message) const;

  /// Logs a warning, unless it was logged before.
  void warn_once(const std::string& message);

  /// Looks an operator up, opening the plugin of its namespace if that is deferred.
  const OperatorState* find_operator(std::string_view name, int version);

  /// Throws if there is none, naming those of the `expected_plugins` that are missing.
  const OperatorState& require_operator(std::string_view name, int version,
                                        const std::vector<std::string>& expected_plugins = {});

  /// The operator with which dtypes are converted. Throws if there is none.
  const OperatorState& converter();

  /// What the typed wrappers' names resolved to, by their cache slots.
  std::array<std::atomic<const OperatorState*>, 1024> typed_operators{};

 private:
  ~RuntimeState() = default;

  std::atomic<int64_t> references_ = 0;
  RuntimeOptions options_;

  // Destroyed from the last: devices close while their plugins' states still live.
  Registry registry_;
  Loader loader_;
  DeviceSet devices_;

  std::mutex warned_mutex_;
  std::set<std::string> warned_;
};

}  // namespace tenon::detail
