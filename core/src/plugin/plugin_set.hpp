#pragma once

#include <mutex>
#include <set>
#include <string>
#include <string_view>
#include <tenon/core/runtime.hpp>

#include "plugin/loader.hpp"
#include "plugin/registry.hpp"

namespace tenon::detail {

/// The plugins of one runtime, what they offer, and the options and log that they share.
class PluginSet {
 public:
  /// Loads those that the options name. `runtime` is only passed on, to the layers above.
  PluginSet(RuntimeState& runtime, RuntimeOptions options, const TenonHost& host_table);

  [[nodiscard]] const RuntimeOptions& options() const { return options_; }
  [[nodiscard]] const TenonHost& host_table() const { return host_table_; }
  [[nodiscard]] Registry& registry() { return registry_; }
  [[nodiscard]] Loader& loader() { return loader_; }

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

 private:
  RuntimeOptions options_;
  const TenonHost& host_table_;

  std::mutex warned_mutex_;
  std::set<std::string> warned_;

  Registry registry_;
  Loader loader_;
};

}  // namespace tenon::detail
