#pragma once

#include <string>
#include <tenon/tenon.hpp>
#include <vector>

namespace tenon::opctl {

/// The options that all commands share.
struct Settings {
  std::vector<std::string> plugins;

  /// Each is KEY=VALUE.
  std::vector<std::string> plugin_options;

  bool json = false;

  /// A runtime with these plugins and options added to `options`. Unless that has a log sink, its
  /// warnings go to stderr.
  [[nodiscard]] Runtime open_runtime(RuntimeOptions options = {}) const;
};

}  // namespace tenon::opctl
