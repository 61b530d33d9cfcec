#include "opctl/execution.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "generate/schema_text.hpp"

namespace tenon::opctl {
namespace {

/// The tensor of a file that has the name of an input, or else the file's only one.
Tensor member_for(const std::string& input, const NamedTensors& members, const std::string& file) {
  if (const Tensor* member = members.find(input)) {
    return *member;
  }
  if (members.size() == 1) {
    return members.begin()->second;
  }

  std::vector<std::string> names;
  for (const auto& [name, tensor] : members) {
    names.push_back(name);
  }
  throw Error(ErrorCode::invalid_input,
              fmt::format("{} has no tensor named '{}'; it has {}", file, input,
                          names.empty() ? "none" : printable(joined(names))));
}

/// The inputs that one `--input` gives.
NamedTensors read_input(const Runtime& runtime, const Model& model, const std::string& argument) {
  const auto [name, file] = model.split(argument);
  if (name && std::ranges::count(model.input_names, *name) == 0) {
    throw Error(
        ErrorCode::invalid_input,
        fmt::format("the model has no input '{}'{}\n  its inputs: {}", *name,
                    did_you_mean(*name, model.input_names),
                    model.input_names.empty() ? "none" : printable(joined(model.input_names))));
  }

  NamedTensors members = runtime.read_tensors(std::filesystem::path(file));
  if (name) {
    return {{*name, member_for(*name, members, file)}};
  }
  if (members.size() == 1 && std::ranges::count(model.input_names, members.begin()->first) == 0) {
    return {{model.only_input(file), members.begin()->second}};
  }
  return members;
}

NamedTensors read_inputs(const Runtime& runtime, const Model& model,
                         const std::vector<std::string>& arguments) {
  NamedTensors inputs;
  for (const std::string& argument : arguments) {
    for (const auto& [name, tensor] : read_input(runtime, model, argument)) {
      if (inputs.find(name) != nullptr) {
        throw Error(ErrorCode::invalid_input, "input '" + printable(name) + "' is given twice");
      }
      if (!model.ignores(name)) {
        inputs.add(name, tensor);
      }
    }
  }
  return inputs;
}

}  // namespace

Options ExecutionOptions::options() {
  Options options = model_.options();
  options.insert(
      options.end(),
      {{"-i,--input", &inputs_,
        "An input from a .npy, .npz or .pb file; repeatable. Without NAME, a .npz file gives all "
        "its members, and another file the model's only input",
        "[NAME=]FILE"},
       {.name = "--mode",
        .target = &mode_,
        .help = "eager, graph or compiled (the default)",
        .value = "MODE",
        .choices = {"eager", "graph", "compiled"}},
       {"--device", &device_, "Where to run, such as cpu (the default) or cuda:1", "DEVICE"},
       {.name = "--threads",
        .target = &threads_,
        .help = "How many threads a kernel may use; by default one per core",
        .value = "N",
        .minimum = 0},
       {"--strict", &strict_, "Fail if an operator would fall back from the device to the host"}});
  return options;
}

Execution ExecutionOptions::prepare(const Settings& settings) const {
  const Runtime runtime = settings.open_runtime({.threads = threads_, .strict_placement = strict_});

  CompileOptions options;
  for (const Mode mode : {Mode::eager, Mode::graph, Mode::compiled}) {
    options.mode = name_of(mode) == mode_ ? mode : options.mode;
  }
  if (!device_.empty()) {
    options.device = runtime.device(device_);
  }

  const Model model = model_.read(runtime);
  const NamedTensors inputs = read_inputs(runtime, model, inputs_);
  return {
      .function = runtime.compile(model.graph, options), .inputs = inputs, .mode = options.mode};
}

}  // namespace tenon::opctl
