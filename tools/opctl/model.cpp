#include "opctl/model.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <system_error>

#include "generate/schema_text.hpp"

namespace tenon::opctl {
namespace {

std::vector<std::string> names_of_inputs(const Graph& graph) {
  std::vector<std::string> names;
  for (const ValueType& input : graph.inputs()) {
    names.push_back(input.name);
  }
  return names;
}

}  // namespace

Model::Assignment Model::split(const std::string& argument) const {
  const auto split_at = [&](size_t equals) {
    return Assignment{.name = argument.substr(0, equals), .value = argument.substr(equals + 1)};
  };

  const size_t first = argument.find('=');
  for (size_t equals = first; equals != std::string::npos;
       equals = argument.find('=', equals + 1)) {
    if (std::ranges::count(input_names, argument.substr(0, equals)) != 0) {
      return split_at(equals);
    }
  }

  std::error_code ignored;
  if (first == std::string::npos || std::filesystem::exists(argument, ignored)) {
    return {.name = std::nullopt, .value = argument};
  }
  return split_at(first);
}

std::string Model::only_input(const std::string& value) const {
  const std::vector<std::string> names = names_of_inputs(graph);
  if (names.empty()) {
    throw Error(ErrorCode::invalid_input,
                fmt::format("'{}' is given, but the model has no inputs", value));
  }
  if (names.size() > 1) {
    throw Error(ErrorCode::invalid_input,
                fmt::format("write NAME={} to say which input is meant: {}", value,
                            printable(joined(names))));
  }
  return names.front();
}

bool Model::ignores(const std::string& name) const {
  return std::ranges::count(input_names, name) != 0 &&
         std::ranges::count(graph.inputs(), name, &ValueType::name) == 0;
}

Options ModelOptions::options() {
  return {{.name = "MODEL",
           .target = &file_,
           .help = "A model in a format that a plugin reads, such as .onnx or .onnxtxt",
           .required = true},
          {"--params", &parameters_, "The parameters, for a format that keeps them apart", "FILE"},
          {"--select", &selected_, "Keep only this output or inner value; repeatable", "NAME"}};
}

Model ModelOptions::read(const Runtime& runtime) const {
  const Graph whole = runtime.read_graph(std::filesystem::path(file_), {.parameters = parameters_});
  return {.graph = selected_.empty() ? whole : whole.select(selected_),
          .input_names = names_of_inputs(whole)};
}

}  // namespace tenon::opctl
