#include "device/device_set.hpp"

#include <algorithm>
#include <charconv>

#include "base/strings.hpp"
#include "device/host_threads.hpp"
#include "device/runtime_state.hpp"

namespace tenon::detail {
namespace {

DeviceInfo ask_count(const DeviceKind& kind) {
  DeviceInfo info{.name = kind.name, .plugin = kind.plugin->info.name, .count = 1, .reason = ""};
  if (kind.functions.count == nullptr) {
    return info;
  }

  try {
    Context context(*kind.plugin, kind.functions.data);
    context.require_success(kind.functions.count(&context, &info.count));
    info.reason = info.count > 0 ? "" : "none was found";
  } catch (const Error& error) {
    info.count = 0;
    info.reason = error.what();
  }
  return info;
}

}  // namespace

DeviceSet::DeviceSet(RuntimeState& runtime)
    : runtime_(runtime),
      host_threads_(lend_threads(runtime.options().thread_pool.get())),
      host_(runtime, true) {}

void DeviceSet::open_host() {
  const std::scoped_lock lock(mutex_);
  for (const DeviceKind* kind : runtime_.registry().devices()) {
    if (kind->has_host_memory() && !host_.is_open()) {
      const bool has_own_threads = runtime_.options().thread_pool != nullptr;
      host_.open(*kind, 0, nullptr, has_own_threads ? &host_threads_ : nullptr);
      open_plugins_for(*kind);
    }
  }
}

DeviceState& DeviceSet::open(std::string_view name, void* stream) {
  int index = 0;
  const size_t colon = name.find(':');
  if (colon != std::string_view::npos) {
    const char* end = name.data() + name.size();
    const auto parsed = std::from_chars(name.data() + colon + 1, end, index);
    if (parsed.ec != std::errc() || parsed.ptr != end || index < 0) {
      reject("{} is not a device's name: write a kind, and perhaps an index, as in kind:1",
             quote(name));
    }
  }
  return open(find_kind(name.substr(0, colon)), index, stream);
}

DeviceState& DeviceSet::open_dlpack(int type, int index) {
  for (const DeviceKind* kind : all_kinds()) {
    if (kind->functions.dlpack_type == type) {
      return open(*kind, index, nullptr);
    }
  }
  raise(ErrorCode::unsupported, "no plugin provides the DLPack device type {}", type);
}

DeviceState& DeviceSet::open(const DeviceKind& kind, int index, void* stream) {
  if (host_.is_open() && &kind == &host_.kind() && index == 0) {
    return host_;
  }

  const std::scoped_lock lock(mutex_);
  const std::tuple key(&kind, index, stream);
  if (const auto found = others_.find(key); found != others_.end()) {
    return *found->second;
  }

  const DeviceInfo info = ask_count(kind);
  if (info.count <= 0) {
    raise(ErrorCode::unsupported, "the device '{}' is unavailable: {}", kind.name, info.reason);
  }
  if (index >= info.count) {
    reject("there is no device {}:{}, as there are only {}", kind.name, index, info.count);
  }

  auto device = std::make_unique<DeviceState>(runtime_, false);
  device->open(kind, index, stream, nullptr);
  open_plugins_for(kind);
  return *(others_[key] = std::move(device));
}

void DeviceSet::open_plugins_for(const DeviceKind& kind) {
  runtime_.loader().open_deferred(
      [&kind](const Manifest& manifest) { return manifest.needs_device == kind.name; });
}

const DeviceKind& DeviceSet::find_kind(std::string_view name) {
  runtime_.loader().open_deferred(
      [name](const Manifest& manifest) { return std::ranges::count(manifest.devices, name) > 0; });
  for (const DeviceKind* kind : runtime_.registry().devices()) {
    if (kind->name == name) {
      return *kind;
    }
  }

  std::vector<std::string> names;
  std::ranges::transform(all_kinds(), std::back_inserter(names), &DeviceKind::name);
  raise(ErrorCode::unsupported, "no plugin provides the device {}{}", quote(name),
        suggest(name, names, "devices"));
}

std::vector<const DeviceKind*> DeviceSet::all_kinds() {
  runtime_.loader().open_deferred(
      [](const Manifest& manifest) { return !manifest.devices.empty(); });
  return runtime_.registry().devices();
}

std::vector<DeviceInfo> DeviceSet::survey() {
  std::vector<DeviceInfo> infos;
  for (const DeviceKind* kind : all_kinds()) {
    infos.push_back(ask_count(*kind));
  }
  return infos;
}

void DeviceSet::trim() {
  const std::scoped_lock lock(mutex_);
  if (host_.is_open()) {
    host_.trim();
  }
  for (const auto& [key, device] : others_) {
    device->trim();
  }
}

}  // namespace tenon::detail
