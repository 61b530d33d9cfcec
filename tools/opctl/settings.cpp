#include "opctl/settings.hpp"

#include <filesystem>
#include <mutex>
#include <set>
#include <string_view>
#include <utility>

#include "opctl/command.hpp"
#include "opctl/terminal.hpp"

namespace tenon::opctl {
namespace {

/// A command may infer or compile one model many times.
void print_new_warning(LogLevel level, std::string_view message) {
  static std::mutex mutex;
  static std::set<std::string> printed;
  const std::scoped_lock lock(mutex);
  if (level == LogLevel::warning && printed.emplace(message).second) {
    print_diagnostic("warning", message);
  }
}

}  // namespace

Runtime Settings::open_runtime(RuntimeOptions options) const {
  for (const std::string& assignment : plugin_options) {
    const size_t equals = assignment.find('=');
    if (equals == 0 || equals == std::string::npos) {
      throw UsageError("--option takes KEY=VALUE, not '" + assignment + "'");
    }
    options.plugin_options[assignment.substr(0, equals)] = assignment.substr(equals + 1);
  }

  if (!options.log) {
    options.log = print_new_warning;
  }

  Runtime runtime(std::move(options));
  for (const std::string& plugin : plugins) {
    runtime.load(plugin);
  }
  return runtime;
}

}  // namespace tenon::opctl
