#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <set>
#include <utility>

#include "generate/schema_text.hpp"
#include "opctl/binaries.hpp"
#include "opctl/bundle_folder.hpp"
#include "opctl/execution.hpp"
#include "opctl/json.hpp"
#include "opctl/made_inputs.hpp"
#include "opctl/progress.hpp"
#include "opctl/terminal.hpp"

namespace tenon::opctl {
namespace {

using PluginNames = std::set<std::string>;

/// So that a bundle's opctl can read and write tensors.
constexpr const char* kTensorFormatPlugin = "numpy";

PluginNames plugins_in_state(const Runtime& runtime, PluginInfo::Status status) {
  PluginNames names;
  for (const PluginInfo& plugin : runtime.plugins()) {
    if (plugin.status == status) {
      names.insert(plugin.name);
    }
  }
  return names;
}

/// Adds the plugins that define a graph's operators, and tells whether it has subgraphs.
bool add_definers(const Graph& graph, PluginNames& names) {
  bool has_subgraphs = false;
  for (size_t index = 0; index < graph.node_count(); ++index) {
    const Graph::Node node = graph.node(index);
    names.insert(node.op.schema().plugin);
    for (const auto& [name, subgraph] : subgraphs_of(node)) {
      add_definers(subgraph, names);
      has_subgraphs = true;
    }
  }
  return has_subgraphs;
}

/// Runs the model, and adds the plugins whose operators and kernels that took.
void add_workers(const Execution& execution, PluginNames& names) {
  const Function& function = execution.function;
  const Runtime runtime = function.graph().runtime();
  const auto on_step = [&](const TimedStep& step) {
    names.insert(step.info.plugin);
    for (const std::string& op : step.info.ops) {
      names.insert(runtime.op(op).schema().plugin);
    }
  };
  try_inputs(function.graph(), execution.inputs, execution.shapes,
             [&](const NamedTensors& inputs) { function(inputs, {.on_step = on_step}); });
}

/// The named plugins, and those that any but the `unfollowed` uses, however indirectly.
std::vector<PluginInfo> with_used_plugins(const Runtime& runtime, const PluginNames& names,
                                          const PluginNames& unfollowed) {
  std::vector<PluginInfo> left = runtime.plugins();
  std::erase_if(left,
                [](const PluginInfo& one) { return one.status == PluginInfo::Status::refused; });

  std::vector<PluginInfo> chosen;
  std::vector<std::string> pending(names.begin(), names.end());
  while (!pending.empty()) {
    const auto found = std::ranges::find(left, pending.back(), &PluginInfo::name);
    pending.pop_back();
    if (found != left.end()) {
      if (!unfollowed.contains(found->name)) {
        pending.insert(pending.end(), found->uses.begin(), found->uses.end());
      }
      chosen.push_back(*found);
      left.erase(found);
    }
  }
  std::ranges::sort(chosen, {}, &PluginInfo::name);
  return chosen;
}

void add_binary(BundleFiles& files, const std::string& place, const std::filesystem::path& file) {
  if (files.contains(place)) {
    return;
  }
  const std::string& binary = files[place] = stripped_binary(read_whole_file(file));
  for (const LinkedLibrary& library : libraries_linked_by(binary)) {
    add_binary(files, "lib/" + library.name, library.path);
  }
}

/// Each of Tenon's binaries looks for its libraries in the `lib` of the tree that it lies in.
BundleFiles files_for(const Runtime& runtime, const std::vector<PluginInfo>& plugins) {
  BundleFiles files;
  add_binary(files, "bin/opctl", "/proc/self/exe");
  for (const PluginInfo& plugin : plugins) {
    runtime.load(plugin.path);
    std::string place = "lib/tenon/plugins/" + plugin.path.filename().string();
    if (files.contains(place) || plugin.path.extension() != ".so") {
      place = fmt::format("lib/tenon/plugins/{}.so", plugin.name);
    }
    add_binary(files, place, plugin.path);
  }
  return files;
}

void print_bundle(const std::string& folder, const std::vector<PluginInfo>& plugins,
                  const BundleFiles& files, bool as_json) {
  std::vector<std::string> names;
  std::ranges::transform(plugins, std::back_inserter(names), &PluginInfo::name);
  std::vector<Json> list;
  uint64_t total = 0;
  for (const auto& [path, bytes] : files) {
    list.push_back(Json::object({{"path", path}, {"bytes", bytes.size()}}));
    total += bytes.size();
  }

  if (as_json) {
    Json::object({{"output", folder}, {"bytes", total}, {"plugins", names}, {"files", list}})
        .print();
    return;
  }
  fmt::print("{}: {:.1f} MB in {}, without the model\nplugins: {}\n", printable(folder),
             static_cast<double>(total) / 1e6, counted(std::ssize(files), "file"), joined(names));
}

class BundleCommand : public Command {
 public:
  Options options() override {
    Options options = execution_.options_with_shapes();
    options.push_back({.name = "-o,--output",
                       .target = &output_,
                       .help = "The folder to write bin/opctl and lib into",
                       .value = "DIR",
                       .required = true});
    return options;
  }

  void run(const Settings& settings) override {
    if (output_.empty()) {
      throw UsageError("--output needs the name of a folder");
    }
    const Runtime runtime = execution_.engine().open_runtime(settings);
    const std::vector<PluginInfo> plugins = choose_plugins(runtime, settings);
    const BundleFiles files = files_for(runtime, plugins);
    write_bundle(output_, files);
    print_bundle(output_, plugins, files, settings.json);
  }

 private:
  [[nodiscard]] std::vector<PluginInfo> choose_plugins(const Runtime& runtime,
                                                       const Settings& settings) const {
    const PluginNames deferred = plugins_in_state(runtime, PluginInfo::Status::deferred);
    const Execution execution = execution_.prepare(runtime);
    PluginNames names = {kTensorFormatPlugin};
    const bool has_subgraphs = add_definers(execution.function.graph(), names);
    {
      const Progress progress("running the model, to see what it needs");
      add_workers(execution, names);
    }

    for (const std::string& name : plugins_in_state(runtime, PluginInfo::Status::loaded)) {
      if (deferred.contains(name)) {
        names.insert(name);
      }
    }
    for (const std::string& file : settings.plugins) {
      names.insert(runtime.load(file).name);
    }
    for (const DeviceInfo& device : runtime.devices()) {
      if (device.name == Device(runtime).kind() ||
          device.name == execution.function.device().kind()) {
        names.insert(device.plugin);
      }
    }

    // A format's plugin, which is deferred, uses every family that any model could need. A trial
    // shows whether this one does without them, unless it has branches that the trial could miss.
    if (!has_subgraphs) {
      std::vector<PluginInfo> fewer = with_used_plugins(runtime, names, deferred);
      if (!fails_with(fewer, settings)) {
        return fewer;
      }
    }
    std::vector<PluginInfo> plugins = with_used_plugins(runtime, names, {});
    if (!fails_with(plugins, settings)) {
      return plugins;
    }

    // Some plugin does not declare what it uses.
    names.merge(plugins_in_state(runtime, PluginInfo::Status::loaded));
    return with_used_plugins(runtime, names, {});
  }

  /// Whether the model fails with these plugins alone, in the chosen mode or eagerly.
  [[nodiscard]] bool fails_with(const std::vector<PluginInfo>& plugins, Settings settings) const {
    settings.plugins.clear();
    for (const PluginInfo& plugin : plugins) {
      settings.plugins.push_back(plugin.path.string());
    }

    try {
      const Runtime runtime = settings.open_runtime(
          {.log = [](LogLevel, std::string_view) {}, .search_plugins = false});
      const Execution execution = execution_.prepare(runtime);
      const Function& function = execution.function;
      const Progress progress("trying the model with those plugins alone");
      const NamedTensors inputs = try_inputs(function.graph(), execution.inputs, execution.shapes,
                                             [&](const NamedTensors& tried) { function(tried); });
      runtime.compile(function.graph(), {.mode = Mode::eager, .device = function.device()})(inputs);
    } catch (const Error&) {
      return true;
    }
    return false;
  }

  ExecutionOptions execution_;
  std::string output_;
};

const CommandRegistration<BundleCommand> kBundle(
    "bundle",
    {.summary = "Write a relocatable tree with only the plugins and libraries that a model needs",
     .examples = {
         "opctl bundle resnet.onnx --output runtime",
         "opctl bundle encoder.onnx --input tokens.npz --plugin libacme.so --output app"}});

}  // namespace
}  // namespace tenon::opctl
