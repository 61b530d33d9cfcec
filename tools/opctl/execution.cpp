#include "opctl/execution.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <iterator>

#include "generate/schema_text.hpp"
#include "opctl/terminal.hpp"

namespace tenon::opctl {
namespace {

/// For where opctl chose among a file's members, and the user may have meant another.
void warn_of_left_out(const NamedTensors& members) {
  for (const NamedTensors::LeftOut& member : members.left_out()) {
    print_diagnostic("warning", fmt::format("a member is left out: {}", member.error.what()));
  }
}

/// The tensor of a file that has the name of an input, or else the file's only one.
Tensor member_for(const std::string& input, const NamedTensors& members, const std::string& file) {
  if (const Tensor* member = members.find(input)) {
    return *member;
  }
  if (members.size() == 1) {
    warn_of_left_out(members);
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

  for (const NamedTensors::LeftOut& member : members.left_out()) {
    if (std::ranges::count(model.input_names, member.name) != 0 && !model.ignores(member.name)) {
      throw Error(member.error);
    }
  }
  if (members.size() == 1 && std::ranges::count(model.input_names, members.begin()->first) == 0) {
    const std::string input = model.only_input(file);
    return {{input, member_for(input, members, file)}};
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
  options.push_back(
      {"-i,--input", &inputs_,
       "An input from a file of tensors, such as .npy or .npz; repeatable. Without NAME, a file of "
       "one tensor gives the model's only input, and another all its members",
       "[NAME=]FILE"});
  std::ranges::copy(engine_.options(), std::back_inserter(options));
  return options;
}

Options ExecutionOptions::options_with_shapes() {
  Options all = options();
  all.push_back(shape_option(shapes_));
  all.push_back({.name = "--timeout",
                 .target = &timeout_,
                 .help = "How long a first run on made inputs may take; 10 if the model has a loop",
                 .value = "SECONDS",
                 .minimum = 0});
  return all;
}

Execution ExecutionOptions::prepare(const Settings& settings) const {
  return prepare(engine_.open_runtime(settings));
}

Execution ExecutionOptions::prepare(const Runtime& runtime) const {
  const CompileOptions options = engine_.compile_options(runtime);
  const Model model = model_.read(runtime);
  const NamedTensors inputs = read_inputs(runtime, model, inputs_);

  std::vector<std::string> names;
  for (const auto& [name, tensor] : inputs) {
    names.push_back(name);
  }

  const std::vector<ValueType> shapes = model.given_shapes(shapes_);
  for (const ValueType& type : shapes) {
    const Tensor* input = inputs.find(type.name);
    if (input == nullptr) {
      names.push_back(type.name);
    } else if (type.shape.is_known() && type.shape.known() != input->shape()) {
      throw Error(ErrorCode::invalid_input,
                  fmt::format("input '{}' has the shape {} in its file, but {} by --shape",
                              type.name, to_string(input->shape()), to_string(type.shape)));
    }
  }
  return {.function = runtime.compile(model.graph.requiring(names), options),
          .inputs = inputs,
          .mode = options.mode,
          .shapes = shapes,
          .timeout = timeout_};
}

}  // namespace tenon::opctl
