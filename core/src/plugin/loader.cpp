#include "plugin/loader.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <boost/dll/shared_library.hpp>
#include <cstdlib>
#include <ranges>

#include "base/stream.hpp"
#include "base/strings.hpp"
#include "plugin/plugin_set.hpp"

namespace tenon::detail {
namespace {

namespace fs = std::filesystem;

using Status = PluginInfo::Status;
using EntryPoint = decltype(tenon_plugin_entry);

// Found as libtenon is mapped: its path may be relative to a working directory that later changes.
const fs::path own_folder = [] {
  Dl_info library{};
  std::error_code ignored;
  const bool found = dladdr(reinterpret_cast<const void*>(&read_manifest), &library) != 0;
  return found ? fs::canonical(library.dli_fname, ignored).parent_path() : fs::path("/");
}();

/// A plugin's threads and thread-local destructors may outlive its runtime, so it is never
/// unmapped.
EntryPoint* map_library(const fs::path& path, const std::string& remedy) {
  namespace mode = boost::dll::load_mode;
  constexpr auto kStayMapped = static_cast<mode::type>(RTLD_NODELETE);
  constexpr const char* kEntryName = "tenon_plugin_entry";

  boost::dll::shared_library library;
  std::error_code failure;
  library.load(path, mode::rtld_now | mode::rtld_local | kStayMapped, failure);
  if (failure) {
    raise(ErrorCode::io, "it cannot be opened: {}{}{}", printable(text_or_empty(dlerror())),
          remedy.empty() ? "" : "; ", remedy);
  }
  if (!library.has(kEntryName)) {
    reject("it does not export {}", kEntryName);
  }
  return &library.get<EntryPoint>(kEntryName);
}

std::string waiting_reason(const Manifest& manifest) {
  if (!manifest.needs_device.empty()) {
    return "waits for the device " + quote(manifest.needs_device);
  }
  if (!manifest.devices.empty()) {
    return "waits for a use of the device " + quote_all(manifest.devices);
  }
  if (!manifest.kernels.empty()) {
    return "waits for a call that needs one of its kernels";
  }
  return manifest.formats.empty() ? "waits for a use of its operators"
                                  : "waits for a file in the format " + quote_all(manifest.formats);
}

bool same_bytes(const fs::path& first, const fs::path& second) {
  try {
    return open_file(first)->read_all() == open_file(second)->read_all();
  } catch (const Error&) {
    return false;
  }
}

void release_state(PluginState& plugin) {
  if (plugin.release != nullptr) {
    std::exchange(plugin.release, nullptr)(plugin.state);
  }
}

}  // namespace

Loader::~Loader() {
  for (PluginState& plugin : plugins_ | std::views::reverse) {
    release_state(plugin);
  }
}

std::vector<fs::path> Loader::standard_folders() {
  std::vector<fs::path> folders = {own_folder / "tenon" / "plugins"};

  // Empty entries are dropped, so that a stray colon never means the working directory.
  for (const std::string& folder : split(text_or_empty(secure_getenv("TENON_PLUGIN_PATH")), ':')) {
    folders.emplace_back(folder);
  }
  return folders;
}

void Loader::search(const fs::path& folder) {
  std::vector<fs::path> libraries;
  std::error_code failure;
  for (fs::directory_iterator entry(folder, failure), end; entry != end; entry.increment(failure)) {
    if (entry->path().extension() == ".so") {
      libraries.push_back(entry->path());
    }
  }
  if (failure) {
    owner_.log(LogLevel::warning, format("cannot search {} for plugins: {}", quote(folder.string()),
                                         failure.message()));
  }
  std::ranges::sort(libraries);

  const std::scoped_lock lock(mutex_);
  for (const fs::path& library : libraries) {
    PluginState& plugin = consider(library);
    const Manifest& manifest = plugin.manifest;
    if (plugin.info.status != Status::deferred) {
      continue;
    }

    if (!manifest.kernels.empty()) {
      owner_.registry().accept(promised_offer(plugin));
    } else if (!manifest.on_demand && manifest.needs_device.empty()) {
      open(plugin);
    }
  }
}

PluginInfo Loader::load(const fs::path& library) {
  const std::scoped_lock lock(mutex_);
  PluginState* plugin = &consider(library);
  PluginState* twin = find_accepted(plugin->info.name);
  if (twin != nullptr && twin != plugin && same_bytes(twin->info.path, plugin->info.path)) {
    plugin = twin;
  }

  if (plugin->info.status == Status::deferred) {
    open(*plugin);
  }
  if (plugin->info.status == Status::refused) {
    raise(plugin->refusal, "plugin {} is refused: {}", quote(library.string()),
          plugin->info.reason);
  }
  return plugin->info;
}

PluginState& Loader::consider(const fs::path& library) {
  std::error_code ignored;
  fs::path path = fs::weakly_canonical(fs::absolute(library, ignored), ignored);
  const auto known =
      std::ranges::find(plugins_, path, [](const PluginState& plugin) { return plugin.info.path; });
  if (known != plugins_.end() && known->info.status != Status::refused) {
    return *known;
  }

  // A file that was refused is looked at again, as it may have been mended.
  PluginState& plugin = known != plugins_.end() ? *known : plugins_.emplace_back();
  plugin = PluginState();
  plugin.runtime = &runtime_;
  plugin.owner = &owner_;
  plugin.info.path = std::move(path);
  try {
    plugin.manifest = read_manifest(plugin.info.path);
    plugin.info.name = plugin.manifest.name;
    plugin.info.version = plugin.manifest.version;
    plugin.info.uses = plugin.manifest.uses;
    if (const PluginState* twin = find_accepted(plugin.info.name)) {
      reject("a plugin named '{}' was already found at {}", plugin.info.name,
             quote(twin->info.path.string()));
    }
    plugin.info.status = Status::deferred;
    plugin.info.reason = waiting_reason(plugin.manifest);
  } catch (const Error& error) {
    refuse(plugin, error);
  }
  return plugin;
}

PluginState* Loader::find_accepted(std::string_view name) const {
  const auto found = std::ranges::find_if(plugins_, [name](const PluginState& plugin) {
    return plugin.info.status != Status::refused && plugin.info.name == name;
  });
  return found == plugins_.end() ? nullptr : &*found;
}

void Loader::open(PluginState& plugin) {
  try {
    EntryPoint* entry = map_library(plugin.info.path, plugin.manifest.remedy);
    owner_.registry().accept(collect_offer(plugin, entry));
    plugin.info.status = Status::loaded;
    plugin.info.reason.clear();
  } catch (const Error& error) {
    release_state(plugin);
    refuse(plugin, error);
  }
}

void Loader::refuse(PluginState& plugin, const Error& error) {
  plugin.info.status = Status::refused;
  plugin.info.reason = error.what();
  plugin.refusal = error.code();
  owner_.log(LogLevel::info,
             format("plugin {} is refused: {}", quote(plugin.info.path.string()), error.what()));
}

bool Loader::open_deferred(const std::function<bool(const Manifest&)>& wanted) {
  const std::scoped_lock lock(mutex_);
  bool opened = false;
  for (PluginState& plugin : plugins_) {
    if (plugin.info.status == Status::deferred && wanted(plugin.manifest)) {
      open(plugin);
      opened = true;
    }
  }
  return opened;
}

std::vector<PluginInfo> Loader::plugins() const {
  const std::scoped_lock lock(mutex_);
  std::vector<PluginInfo> infos;
  std::ranges::transform(plugins_, std::back_inserter(infos), &PluginState::info);
  return infos;
}

std::vector<std::string> Loader::missing(const std::vector<std::string>& names) const {
  const std::scoped_lock lock(mutex_);
  std::vector<std::string> notes;
  for (const std::string& name : names) {
    if (find_accepted(name) != nullptr) {
      continue;
    }
    const auto refused = std::ranges::find(
        plugins_, name, [](const PluginState& plugin) { return plugin.info.name; });
    notes.push_back(
        "plugin " + quote(name) +
        (refused == plugins_.end() ? " is not installed" : " is refused: " + refused->info.reason));
  }
  return notes;
}

}  // namespace tenon::detail
