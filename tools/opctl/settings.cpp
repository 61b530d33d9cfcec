#include "opctl/settings.hpp"

#include <filesystem>
#include <string_view>
#include <utility>

#include "opctl/command.hpp"
#include "opctl/terminal.hpp"

namespace tenon::opctl {

Runtime Settings::open_runtime(RuntimeOptions options) const {
  for (const std::string& assignment : plugin_options) {
    const size_t equals = assignment.find('=');
    if (equals == 0 || equals == std::string::npos) {
      throw UsageError("--option takes KEY=VALUE, not '" + assignment + "'");
    }
    options.plugin_options[assignment.substr(0, equals)] = assignment.substr(equals + 1);
  }

  if (!options.log) {
    options.log = [](LogLevel level, std::string_view message) {
      if (level == LogLevel::warning) {
        print_diagnostic("warning", message);
      }
    };
  }

  Runtime runtime(std::move(options));
  for (const std::string& plugin : plugins) {
    runtime.load(plugin);
  }
  return runtime;
}

}  // namespace tenon::opctl
