#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <set>
#include <tenon/core/deadline.hpp>
#include <utility>

#include "generate/schema_text.hpp"
#include "opctl/binaries.hpp"
#include "opctl/bundle_folder.hpp"
#include "opctl/cuts.hpp"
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

constexpr const char* kPluginFolder = "lib/tenon/plugins/";

PluginNames plugins_in_state(const Runtime& runtime, PluginInfo::Status status) {
  PluginNames names;
  for (const PluginInfo& plugin : runtime.plugins()) {
    if (plugin.status == status) {
      names.insert(plugin.name);
    }
  }
  return names;
}

/// What goes into a bundle.
struct BundleChoice {
  std::vector<PluginInfo> plugins;

  /// For the run that showed them.
  std::vector<ValueType> made_inputs;
};

void add_definers(const Graph& graph, PluginNames& names) {
  any_node(graph, [&names](const Graph::Node& node) {
    names.insert(node.op.schema().plugin);
    return false;
  });
}

/// The values that a branch captures, which keep their names, when a graph runs on these inputs.
NamedTensors captures_of(const Graph& branch, const Graph& graph, const NamedTensors& inputs) {
  NamedTensors captures;
  for (const ValueType& input : branch.inputs()) {
    const int32_t value = value_named(graph, input.name);
    if (const Tensor* given = inputs.find(input.name)) {
      captures.add(input.name, *given);
    } else if (value != Graph::kAbsent && graph.constant(value)) {
      captures.add(input.name, graph.constant(value));
    } else {
      captures.add(input.name,
                   run_part(graph.select({input.name}), {.mode = Mode::eager}, inputs)[0]);
    }
  }
  return captures;
}

/// Runs each branch by itself, taken or not, if it has an operator that one of the `unfollowed`
/// plugins decomposes. Throws if one cannot run so, as a loop's body cannot.
void run_branches(const Graph& graph, const NamedTensors& inputs, const PluginNames& unfollowed,
                  RunOptions options = {}) {
  constexpr double kMostSeconds = 10;

  const auto is_in_doubt = [&unfollowed](const Graph::Node& node) {
    return node.op.schema().has_decomposition && unfollowed.contains(node.op.schema().plugin);
  };
  for (size_t index = 0; index < graph.node_count(); ++index) {
    for (const auto& [name, branch] : subgraphs_of(graph.node(index))) {
      if (any_node(branch, is_in_doubt)) {
        const NamedTensors captures = captures_of(branch, graph, inputs);
        options.cancellation = {.deadline = deadline_after(kMostSeconds)};
        graph.runtime().compile(branch, {.mode = Mode::graph})(captures, options);
        run_branches(branch, captures, unfollowed, options);
      }
    }
  }
}

/// Runs the model, and adds the plugins whose operators and kernels that took. Gives the inputs.
NamedTensors add_workers(const Execution& execution, const PluginNames& unfollowed,
                         PluginNames& names) {
  const Progress progress("running the model, to see what it needs");
  const Graph& graph = execution.function.graph();
  const auto on_step = [&](const TimedStep& step) {
    names.insert(step.info.plugin);
    for (const std::string& op : step.info.ops) {
      names.insert(graph.runtime().op(op).schema().plugin);
    }
  };
  NamedTensors inputs =
      try_inputs(execution, [&](const NamedTensors& tried, const Cancellation& cancellation) {
        execution.function(tried, {.cancellation = cancellation, .on_step = on_step});
      });

  try {
    run_branches(graph, inputs, unfollowed, {.on_step = on_step});
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    // The trial with these plugins alone then fails too, and more are taken.
  }
  return inputs;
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

/// Makes the binaries look in the bundle's `lib`, as Tenon's own do. There is no need where they
/// link only the `resident` files, which any host has loaded.
void redirect_to_lib(BundleFiles& files, const std::set<std::string>& resident) {
  const auto is_resident = [&](const LinkedLibrary& one) {
    return resident.contains("lib/" + one.name);
  };
  for (auto& [place, binary] : files) {
    if (resident.contains(place) || std::ranges::all_of(libraries_linked_by(binary), is_resident)) {
      continue;
    }
    const bool is_plugin = place.starts_with(kPluginFolder);
    if (!redirect_search(binary, is_plugin ? "$ORIGIN/../.." : "$ORIGIN") && is_plugin) {
      print_diagnostic(
          "warning",
          fmt::format("{} has no room for the way to its libraries. The bundle's opctl finds them, "
                      "but a host needs the bundle's lib in LD_LIBRARY_PATH, unless the plugin is "
                      "linked with -Wl,-rpath,'$ORIGIN/../..'",
                      place));
    }
  }
}

BundleFiles files_for(const Runtime& runtime, const std::vector<PluginInfo>& plugins) {
  BundleFiles files;
  add_binary(files, "bin/opctl", "/proc/self/exe");
  std::set<std::string> resident;
  for (const auto& [place, binary] : files) {
    resident.insert(place);
  }

  for (const PluginInfo& plugin : plugins) {
    runtime.load(plugin.path);
    std::string place = kPluginFolder + plugin.path.filename().string();
    if (files.contains(place) || plugin.path.extension() != ".so") {
      place = fmt::format("{}{}.so", kPluginFolder, plugin.name);
    }
    add_binary(files, place, plugin.path);
  }
  redirect_to_lib(files, resident);
  return files;
}

void print_bundle(const std::string& folder, const BundleChoice& choice, const BundleFiles& files,
                  bool as_json) {
  std::vector<std::string> names;
  std::ranges::transform(choice.plugins, std::back_inserter(names), &PluginInfo::name);
  std::vector<Json> list;
  uint64_t total = 0;
  for (const auto& [path, bytes] : files) {
    list.push_back(Json::object({{"path", path}, {"bytes", bytes.size()}}));
    total += bytes.size();
  }

  if (as_json) {
    const std::vector<Json> made(choice.made_inputs.begin(), choice.made_inputs.end());
    Json::object({{"output", folder},
                  {"bytes", total},
                  {"plugins", names},
                  {"made_inputs", made},
                  {"files", list}})
        .print();
    return;
  }
  fmt::print("{}: {:.1f} MB in {}, without the model\nplugins: {}\n", printable(folder),
             static_cast<double>(total) / 1e6, counted(std::ssize(files), "file"), joined(names));
  Table table;
  list_made_inputs(choice.made_inputs, table);
  table.print();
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
    const BundleChoice choice = choose_plugins(runtime, settings);
    const BundleFiles files = files_for(runtime, choice.plugins);
    write_bundle(output_, files);
    print_bundle(output_, choice, files, settings.json);
  }

 private:
  [[nodiscard]] BundleChoice choose_plugins(const Runtime& runtime,
                                            const Settings& settings) const {
    const PluginNames deferred = plugins_in_state(runtime, PluginInfo::Status::deferred);
    const Execution execution = execution_.prepare(runtime);
    PluginNames names = {kTensorFormatPlugin};
    add_definers(execution.function.graph(), names);
    const NamedTensors inputs = add_workers(execution, deferred, names);
    const std::vector<ValueType> made = made_among(inputs, execution);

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
    // shows whether this one does without them.
    for (const PluginNames& unfollowed : {deferred, PluginNames()}) {
      std::vector<PluginInfo> plugins = with_used_plugins(runtime, names, unfollowed);
      if (!fails_with(plugins, unfollowed, settings)) {
        return {std::move(plugins), made};
      }
    }

    // Some plugin does not declare what it uses.
    names.merge(plugins_in_state(runtime, PluginInfo::Status::loaded));
    return {with_used_plugins(runtime, names, {}), made};
  }

  /// Whether the model fails with these plugins alone, in the chosen mode or eagerly.
  [[nodiscard]] bool fails_with(const std::vector<PluginInfo>& plugins,
                                const PluginNames& unfollowed, Settings settings) const {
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
      const NamedTensors inputs =
          try_inputs(execution, [&](const NamedTensors& tried, const Cancellation& cancellation) {
            function(tried, {.cancellation = cancellation});
          });
      runtime.compile(function.graph(), {.mode = Mode::eager, .device = function.device()})(inputs);
      run_branches(function.graph(), inputs, unfollowed);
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
