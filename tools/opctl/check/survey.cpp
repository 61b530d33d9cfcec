#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <stdexcept>

#include "opctl/check/kernel_choice.hpp"
#include "opctl/check/supervisor.hpp"
#include "opctl/devices.hpp"

namespace tenon::opctl::check {
namespace {

bool names_a_file(const std::string& plugin) {
  return plugin.find('/') != std::string::npos || plugin.ends_with(".so");
}

bool lists(const std::vector<std::string>& names, const std::string& name) {
  return std::ranges::find(names, name) != names.end();
}

/// The name in the manifest of a plugin that the user gave by file or by name.
std::string manifest_name(const Runtime& runtime, const std::string& plugin) {
  if (names_a_file(plugin)) {
    return runtime.load(plugin).name;
  }

  std::vector<std::string> names;
  for (const PluginInfo& found : runtime.plugins()) {
    if (found.name == plugin) {
      return runtime.load(found.path).name;
    }
    names.push_back(found.name);
  }
  throw std::runtime_error("there is no plugin '" + plugin + "'" + did_you_mean(plugin, names));
}

bool is_concerned(const Operator& op, const std::string& plugin,
                  const std::vector<DeviceInfo>& devices) {
  const auto serves = [&](const KernelInfo& kernel) {
    return kernel.plugin == plugin || std::ranges::any_of(devices, [&](const DeviceInfo& device) {
             return device.plugin == plugin && device.name == kernel.device;
           });
  };
  return op.schema().plugin == plugin || std::ranges::any_of(op.kernels(), serves);
}

/// A target, as a child tells of it: with a flaw in its declarations, or else as one that can run.
Message target_message(const char* kind, const std::string& name, int version,
                       const std::string& plugin, const std::optional<std::string>& flaw = {}) {
  return {kind, name, std::to_string(version), plugin, flaw.value_or("")};
}

void list_targets(const Request& request, const Send& send) {
  const Runtime runtime = request.settings.open_runtime();
  std::vector<std::string> plugins;
  plugins.reserve(request.plugins.size());
  for (const std::string& plugin : request.plugins) {
    plugins.push_back(manifest_name(runtime, plugin));
  }
  runtime.load_deferred();
  if (request.plugins.empty()) {
    std::ranges::transform(runtime.plugins(), std::back_inserter(plugins), &PluginInfo::name);
  }
  for (const std::string& plugin : plugins) {
    send({"plugin", plugin});
  }

  std::vector<std::string> kinds = {"", Device(runtime).kind()};
  for (const std::string& name :
       request.devices.empty() ? available_devices(runtime) : request.devices) {
    send({"device", runtime.device(name).name()});
    kinds.push_back(runtime.device(name).kind());
  }

  const std::vector<DeviceInfo> devices = runtime.devices();
  for (const Operator& op : runtime.operators()) {
    const auto concerned = std::ranges::find_if(
        plugins, [&](const std::string& plugin) { return is_concerned(op, plugin, devices); });
    if (concerned != plugins.end()) {
      send(target_message("operator", op.name(), op.schema().version,
                          request.plugins.empty() ? op.schema().plugin : *concerned));
    }
  }
  for (const KernelInfo& kernel : runtime.kernels()) {
    const auto flaw =
        lists(plugins, kernel.plugin) ? why_never_chosen(runtime, kernel) : std::nullopt;
    if (flaw) {
      send(target_message("operator", kernel.op, kernel.op_version, kernel.plugin, flaw));
    }
  }
  for (const RewriteInfo& rule : runtime.rewrites()) {
    const auto flaw = lists(plugins, rule.plugin) ? why_never_tried(runtime, rule) : std::nullopt;
    if (flaw || (lists(plugins, rule.plugin) && lists(kinds, rule.device))) {
      send(target_message("rewrite", rule.name, 1, rule.plugin, flaw));
    }
  }
}

void add_target(Survey& found, const Message& message) {
  const std::vector<std::string>& names = found.request.plugin_names;
  const std::vector<std::string>& words = found.request.plugins;
  const std::string& plugin = message.at(3);
  const Target told{
      .is_rewrite = message.at(0) == "rewrite",
      .name = message.at(1),
      .version = std::stoi(message.at(2)),
      .plugin = words.empty() ? plugin : words.at(std::ranges::find(names, plugin) - names.begin()),
      .plugin_name = plugin};

  const auto known = std::ranges::find_if(found.targets, [&](const Target& target) {
    return target.is_rewrite == told.is_rewrite && target.name == told.name &&
           target.version == told.version && (!told.is_rewrite || target.plugin_name == plugin);
  });
  Target& target = known == found.targets.end() ? found.targets.emplace_back(told) : *known;
  if (message.at(4).empty()) {
    target.can_run = true;
  } else {
    target.findings.push_back({"choice", message.at(4), std::nullopt});
  }
}

void keep_chosen(std::vector<Target>& targets, bool of_rewrites,
                 const std::vector<std::string>& chosen) {
  std::vector<std::string> names;
  for (const Target& target : targets) {
    if (target.is_rewrite == of_rewrites) {
      names.push_back(target.name);
    }
  }
  for (const std::string& name : chosen) {
    if (!lists(names, name)) {
      throw std::runtime_error(fmt::format("these plugins have no {} '{}'{}",
                                           of_rewrites ? "rewrite" : "operator", name,
                                           did_you_mean(name, names)));
    }
  }
  std::erase_if(targets, [&](const Target& target) {
    return target.is_rewrite == of_rewrites && !lists(chosen, target.name);
  });
}

}  // namespace

Survey survey(const Request& request) {
  Survey found{.request = request, .targets = {}};
  std::ranges::copy_if(request.plugins, std::back_inserter(found.request.settings.plugins),
                       names_a_file);

  std::vector<std::string> devices;
  const auto receive = [&](const Message& message) {
    if (message.at(0) == "device") {
      devices.push_back(message.at(1));
    } else if (message.at(0) == "plugin") {
      found.request.plugin_names.push_back(message.at(1));
    } else {
      add_target(found, message);
    }
  };
  const Ending ending = run_apart(
      request, [&](const Send& send) { list_targets(found.request, send); }, receive,
      std::max(request.seconds, Request().seconds));
  if (ending.kind != Ending::Kind::finished) {
    throw std::runtime_error("a plugin cannot be loaded: " + ending.description);
  }
  found.request.devices = devices;

  if (!request.operators.empty() || !request.rewrites.empty()) {
    keep_chosen(found.targets, false, request.operators);
    keep_chosen(found.targets, true, request.rewrites);
  }
  if (found.targets.empty()) {
    throw std::runtime_error("these plugins have no operator, kernel, rewrite or device to check");
  }
  return found;
}

}  // namespace tenon::opctl::check
