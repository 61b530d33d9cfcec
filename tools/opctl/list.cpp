#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>

#include "generate/schema_text.hpp"
#include "opctl/command.hpp"
#include "opctl/devices.hpp"
#include "opctl/json.hpp"
#include "opctl/terminal.hpp"

namespace tenon::opctl {
namespace {

class ListCommand : public Command {
 public:
  Options options() override {
    return {{"PATTERN", &pattern_, "Part of a name, or a whole one with the wildcards * and ?"},
            {"--device", &device_, "List only what runs on this device", "DEVICE"}};
  }

  void run(const Settings& settings) override {
    const Runtime runtime = settings.open_runtime();
    runtime.load_deferred();
    const std::vector<std::string> available = available_devices(runtime);
    const std::string wanted = device_.empty() ? "" : runtime.device(device_).kind();

    std::vector<std::string> names;
    std::vector<Json> listed;
    Table table({"NAME", ">VERSION", "PLUGIN", "DEVICES", "GRADIENT"});
    for (const Operator& op : runtime.operators()) {
      const Schema& schema = op.schema();
      const std::vector<std::string> devices = devices_of(op, available);
      names.push_back(schema.name);
      if (!matches(schema.name) || (!wanted.empty() && std::ranges::count(devices, wanted) == 0)) {
        continue;
      }

      table.add({schema.name, std::to_string(schema.version), schema.plugin, joined(devices),
                 gradient_source(schema)});
      listed.push_back(Json::object({{"name", schema.name},
                                     {"version", schema.version},
                                     {"plugin", schema.plugin},
                                     {"devices", devices},
                                     {"gradient", gradient_source(schema)}}));
    }

    if (settings.json) {
      Json(listed).print();
    } else if (listed.empty()) {
      fmt::print("no operator matches{}\n", wanted.empty() ? did_you_mean(pattern_, names) : "");
    } else {
      table.print();
    }
  }

 private:
  [[nodiscard]] bool matches(const std::string& name) const {
    const bool has_wildcard = pattern_.find_first_of("*?[") != std::string::npos;
    return has_wildcard ? fnmatch(pattern_.c_str(), name.c_str(), 0) == 0
                        : name.find(pattern_) != std::string::npos;
  }

  std::string pattern_;
  std::string device_;
};

const CommandRegistration<ListCommand> kList(
    "list", {.summary = "List the operators",
             .examples = {"opctl list", "opctl list pool", "opctl list 'arg*' --device cuda --json",
                          "opctl list acme. --plugin libacme_ops.so"}});

}  // namespace
}  // namespace tenon::opctl
