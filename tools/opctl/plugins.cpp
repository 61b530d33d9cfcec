#include <fmt/format.h>

#include "opctl/command.hpp"
#include "opctl/json.hpp"
#include "opctl/terminal.hpp"

namespace tenon::opctl {
namespace {

void print_plugins_as_json(const std::vector<PluginInfo>& plugins,
                           const std::vector<DeviceInfo>& devices) {
  std::vector<Json> plugin_list;
  plugin_list.reserve(plugins.size());
  for (const PluginInfo& plugin : plugins) {
    plugin_list.push_back(Json::object({{"name", plugin.name},
                                        {"version", plugin.version},
                                        {"status", name_of(plugin.status)},
                                        {"reason", plugin.reason},
                                        {"path", plugin.path.string()}}));
  }

  std::vector<Json> device_list;
  device_list.reserve(devices.size());
  for (const DeviceInfo& device : devices) {
    device_list.push_back(Json::object({{"name", device.name},
                                        {"plugin", device.plugin},
                                        {"count", device.count},
                                        {"reason", device.reason}}));
  }
  Json::object({{"plugins", plugin_list}, {"devices", device_list}}).print();
}

void print_plugins(const std::vector<PluginInfo>& plugins, const std::vector<DeviceInfo>& devices) {
  Table plugin_table({"PLUGIN", "VERSION", "STATUS", "FILE", "REASON"});
  for (const PluginInfo& plugin : plugins) {
    plugin_table.add({plugin.name.empty() ? "-" : plugin.name,
                      plugin.version.empty() ? "-" : plugin.version,
                      std::string(name_of(plugin.status)), plugin.path.string(), plugin.reason});
  }
  plugin_table.print();
  fmt::print("\n");

  Table device_table({"DEVICE", "PLUGIN", ">COUNT", "REASON"});
  for (const DeviceInfo& device : devices) {
    device_table.add({device.name, device.plugin, std::to_string(device.count), device.reason});
  }
  device_table.print();
}

class PluginsCommand : public Command {
 public:
  Options options() override {
    return {{"--load", &load_, "Open the deferred plugins first, to see whether they load"}};
  }

  void run(const Settings& settings) override {
    const Runtime runtime = settings.open_runtime();
    if (load_) {
      runtime.load_deferred();
    }

    // Counting devices opens their plugins, and may show one to be refused.
    const std::vector<DeviceInfo> devices = runtime.devices();
    if (settings.json) {
      print_plugins_as_json(runtime.plugins(), devices);
    } else {
      print_plugins(runtime.plugins(), devices);
    }
  }

 private:
  bool load_ = false;
};

const CommandRegistration<PluginsCommand> kPlugins(
    "plugins", {.summary = "List the loaded, deferred and refused plugins, and the devices",
                .examples = {"opctl plugins", "TENON_PLUGIN_PATH=build opctl plugins --load"}});

}  // namespace
}  // namespace tenon::opctl
