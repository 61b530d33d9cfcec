#include <algorithm>
#include <filesystem>
#include <stdexcept>

#include "opctl/check/child_process.hpp"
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

void list_targets(const Request& request, const Send& send) {
  const Runtime runtime = request.settings.open_runtime();
  std::vector<std::string> plugins;
  plugins.reserve(request.plugins.size());
  for (const std::string& plugin : request.plugins) {
    plugins.push_back(manifest_name(runtime, plugin));
  }
  runtime.load_deferred();

  for (const std::string& name :
       request.devices.empty() ? available_devices(runtime) : request.devices) {
    send({"device", runtime.device(name).name()});
  }

  const std::vector<DeviceInfo> devices = runtime.devices();
  for (const Operator& op : runtime.operators()) {
    const auto concerned = std::ranges::find_if(
        plugins, [&](const std::string& plugin) { return is_concerned(op, plugin, devices); });
    if (plugins.empty() || concerned != plugins.end()) {
      send({"operator", op.name(), std::to_string(op.schema().version),
            plugins.empty() ? op.schema().plugin : request.plugins[concerned - plugins.begin()]});
    }
  }
}

void keep_chosen(std::vector<Target>& targets, const std::vector<std::string>& chosen) {
  std::vector<std::string> names(targets.size());
  std::ranges::transform(targets, names.begin(), &Target::name);
  for (const std::string& name : chosen) {
    if (!lists(names, name)) {
      throw std::runtime_error("these plugins have no operator '" + name + "'" +
                               did_you_mean(name, names));
    }
  }
  std::erase_if(targets, [&](const Target& target) { return !lists(chosen, target.name); });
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
    } else {
      found.targets.push_back({message.at(1), std::stoi(message.at(2)), message.at(3)});
    }
  };
  const Ending ending = run_in_child([&](const Send& send) { list_targets(found.request, send); },
                                     receive, std::max(request.seconds, Request().seconds));
  if (ending.kind != Ending::Kind::finished) {
    throw std::runtime_error("a plugin cannot be loaded: " + ending.description);
  }
  found.request.devices = devices;

  if (!request.operators.empty()) {
    keep_chosen(found.targets, request.operators);
  }
  if (found.targets.empty()) {
    throw std::runtime_error("these plugins have no operator, kernel or device to check");
  }
  return found;
}

}  // namespace tenon::opctl::check
