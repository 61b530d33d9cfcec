#pragma once

#include <deque>
#include <filesystem>
#include <functional>
#include <mutex>
#include <vector>

#include "plugin/plugin_state.hpp"

namespace tenon::detail {

/// Finds libraries, opens them when they are needed, and remembers why it refused any.
class Loader {
 public:
  Loader(RuntimeState& runtime, PluginSet& owner) : runtime_(runtime), owner_(owner) {}

  Loader(const Loader&) = delete;
  Loader& operator=(const Loader&) = delete;
  ~Loader();

  /// The install's own folder of plugins, and those of TENON_PLUGIN_PATH.
  static std::vector<std::filesystem::path> standard_folders();

  /// Considers every library in a folder. A refusal is only recorded.
  void search(const std::filesystem::path& folder);

  /// Opens a library now, or throws the reason why it is refused.
  PluginInfo load(const std::filesystem::path& library);

  /// Opens the deferred plugins whose manifests are `wanted`, and tells whether there were any.
  bool open_deferred(const std::function<bool(const Manifest&)>& wanted);

  [[nodiscard]] std::vector<PluginInfo> plugins() const;

  /// Of the named plugins, those that are neither loaded nor deferred, each with what is known.
  [[nodiscard]] std::vector<std::string> missing(const std::vector<std::string>& names) const;

 private:
  PluginState& consider(const std::filesystem::path& library);
  [[nodiscard]] PluginState* find_accepted(std::string_view name) const;
  void open(PluginState& plugin);
  void refuse(PluginState& plugin, const Error& error);

  RuntimeState& runtime_;
  PluginSet& owner_;

  // Recursive, as a host's log sink may call back while a plugin loads.
  mutable std::recursive_mutex mutex_;
  mutable std::deque<PluginState> plugins_;
};

}  // namespace tenon::detail
