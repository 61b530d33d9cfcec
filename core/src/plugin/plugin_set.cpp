#include "plugin/plugin_set.hpp"

#include <algorithm>
#include <utility>

#include "base/strings.hpp"

namespace tenon::detail {
namespace {

RuntimeOptions completed(RuntimeOptions options) {
  if (options.threads < 0 || options.memory_budget < 0) {
    reject("the thread count and the memory budget cannot be negative");
  }
  if (options.threads > 0) {
    options.plugin_options["threads"] = std::to_string(options.threads);
  }
  return options;
}

}  // namespace

PluginSet::PluginSet(RuntimeState& runtime, RuntimeOptions options, const TenonHost& host_table)
    : options_(completed(std::move(options))), host_table_(host_table), loader_(runtime, *this) {
  if (options_.search_plugins) {
    for (const std::filesystem::path& folder : Loader::standard_folders()) {
      loader_.search(folder);
    }
  }
  for (const std::filesystem::path& folder : options_.plugin_folders) {
    loader_.search(folder);
  }
}

void PluginSet::log(LogLevel level, std::string_view message) const {
  if (options_.log) {
    options_.log(level, message);
  }
}

void PluginSet::warn_once(const std::string& message) {
  std::unique_lock lock(warned_mutex_);
  const bool is_new = warned_.insert(message).second;
  lock.unlock();
  if (is_new) {
    log(LogLevel::warning, message);
  }
}

const OperatorState* PluginSet::find_operator(std::string_view name, int version) {
  if (const OperatorState* op = registry_.find_operator(name, version)) {
    return op;
  }

  const std::string_view space = name.substr(0, name.find('.'));
  loader_.open_deferred([space](const Manifest& manifest) {
    return manifest.needs_device.empty() &&
           (manifest.name == space || std::ranges::count(manifest.formats, space) > 0);
  });
  return registry_.find_operator(name, version);
}

const OperatorState& PluginSet::require_operator(std::string_view name, int version,
                                                 const std::vector<std::string>& expected_plugins) {
  if (const OperatorState* op = find_operator(name, version)) {
    return *op;
  }
  if (const OperatorState* newer = find_operator(name, 0)) {
    raise(ErrorCode::unsupported,
          "unsupported operator {}: plugin '{}' has no version of it up to {}", quote(name),
          newer->schema.plugin, version);
  }

  // The plugin that its namespace names may have been found, and refused.
  std::vector<std::string> expected = expected_plugins;
  const std::string space(name.substr(0, name.find('.')));
  if (std::ranges::count(loader_.plugins(), space, &PluginInfo::name) > 0 &&
      std::ranges::count(expected, space) == 0) {
    expected.push_back(space);
  }

  const std::vector<std::string> missing = loader_.missing(expected);
  if (!missing.empty()) {
    raise(ErrorCode::unsupported, "unsupported operator {}: {}", quote(name), join(missing, "; "));
  }

  std::vector<std::string> names;
  for (const OperatorState* op : registry_.operators()) {
    names.push_back(op->schema.name);
  }
  raise(ErrorCode::unsupported, "unsupported operator {}: no plugin provides it{}", quote(name),
        did_you_mean(name, names));
}

const OperatorState& PluginSet::converter() {
  const OperatorState* op = registry_.converter();
  if (op == nullptr) {
    raise(ErrorCode::unsupported, "an input must be converted, but no plugin converts dtypes");
  }
  return *op;
}

}  // namespace tenon::detail
