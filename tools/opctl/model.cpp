#include "opctl/model.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <system_error>

#include "generate/schema_text.hpp"
#include "opctl/mapped_files.hpp"
#include "opctl/progress.hpp"

namespace tenon::opctl {
namespace {

std::vector<std::string> names_of_inputs(const Graph& graph) {
  std::vector<std::string> names;
  for (const ValueType& input : graph.inputs()) {
    names.push_back(input.name);
  }
  return names;
}

/// Those that must be given, and then the optional ones.
std::vector<std::string> names_of_all_inputs(const Graph& graph) {
  std::vector<std::string> names = names_of_inputs(graph);
  for (const ValueType& input : graph.optional_inputs()) {
    names.push_back(input.name);
  }
  return names;
}

bool names_size(const Graph& graph, const std::string& name) {
  return std::ranges::any_of(graph.inputs(), [&name](const ValueType& input) {
    return input.shape.has_rank() && std::ranges::count(input.shape.sizes(), Size(name)) > 0;
  });
}

/// MXNet saves NAME-symbol.json beside NAME-0012.params, where 12 is an epoch. Empty if there is
/// no such file.
std::filesystem::path checkpoint_beside(const std::filesystem::path& model) {
  constexpr std::string_view kEnding = "symbol.json";
  const std::string name = model.filename();
  if (!name.ends_with(kEnding)) {
    return {};
  }

  const std::string prefix = name.substr(0, name.size() - kEnding.size());
  std::vector<std::string> found;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(
           std::filesystem::absolute(model).parent_path(), ignored)) {
    const std::string stem = entry.path().stem();
    if (entry.path().extension() == ".params" && stem.starts_with(prefix) &&
        stem.size() > prefix.size() &&
        stem.find_first_not_of("0123456789", prefix.size()) == std::string::npos) {
      found.push_back(entry.path().filename());
    }
  }

  if (found.size() > 1) {
    std::ranges::sort(found);
    throw Error(ErrorCode::invalid_input,
                "choose one of the model's checkpoints with --params: " + printable(joined(found)));
  }
  return found.empty() ? std::filesystem::path() : model.parent_path() / found.front();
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
         std::ranges::count(graph.inputs(), name, &ValueType::name) == 0 &&
         std::ranges::count(graph.optional_inputs(), name, &ValueType::name) == 0;
}

std::vector<ValueType> Model::given_shapes(const std::vector<std::string>& arguments) const {
  std::vector<ValueType> given;
  std::vector<ValueType> resized = graph.inputs();
  for (const std::string& argument : arguments) {
    const Assignment assignment = split(argument);
    const std::string name = assignment.name ? *assignment.name : only_input(argument);
    if (std::ranges::count(input_names, name) == 0 && names_size(graph, name)) {
      const PartialShape size = PartialShape::parse(assignment.value);
      if (!size.has_rank() || size.sizes().size() != 1) {
        throw Error(ErrorCode::invalid_input,
                    fmt::format("'{}' is one size, and cannot be {}", name, assignment.value));
      }
      replace_size(resized, name, size.sizes().front());
      continue;
    }

    if (std::ranges::count(given, name, &ValueType::name) != 0) {
      throw Error(ErrorCode::invalid_input, "input '" + printable(name) + "' is given twice");
    }
    if (!ignores(name)) {
      given.push_back({.name = name, .shape = PartialShape::parse(assignment.value)});
    }
  }

  for (size_t input = 0; input < resized.size(); ++input) {
    if (resized[input] != graph.inputs()[input] &&
        std::ranges::count(given, resized[input].name, &ValueType::name) == 0) {
      given.push_back(resized[input]);
    }
  }
  return given;
}

void replace_size(std::vector<ValueType>& types, const Size& name, const Size& size) {
  for (ValueType& type : types) {
    if (type.shape.has_rank() && !name.is_known() && name != "?") {
      std::vector<Size> sizes = type.shape.sizes();
      std::ranges::replace(sizes, name, size);
      type.shape = std::move(sizes);
    }
  }
}

std::vector<std::pair<std::string, Graph>> subgraphs_of(const Graph::Node& node) {
  std::vector<std::pair<std::string, Graph>> graphs;
  for (const Attribute& attribute : node.attributes) {
    if (const auto* graph = std::get_if<std::shared_ptr<const Graph>>(&attribute.value())) {
      graphs.emplace_back(attribute.name(), **graph);
    }
  }
  return graphs;
}

bool any_node(const Graph& graph, const std::function<bool(const Graph::Node&)>& test) {
  const auto is_within = [&test](const auto& named) { return any_node(named.second, test); };
  for (size_t index = 0; index < graph.node_count(); ++index) {
    const Graph::Node node = graph.node(index);
    if (test(node) || std::ranges::any_of(subgraphs_of(node), is_within)) {
      return true;
    }
  }
  return false;
}

Option shape_option(std::vector<std::string>& arguments) {
  return {"--shape", &arguments,
          "An input's shape, such as 3x4, [3, 0], () or N,3,? (a name for a size, ? for an unknown "
          "one), or with the name of a size its number; repeatable",
          "[NAME=]SHAPE"};
}

Options ModelOptions::options() {
  return {{.name = "MODEL",
           .target = &file_,
           .help = "A model in a format that a plugin reads, such as .onnx or .onnxtxt",
           .required = true},
          {"--params", &parameters_, "The parameters, for a format that keeps them apart", "FILE"},
          {"--select", &selected_, "Keep only this output or inner value; repeatable", "NAME"}};
}

Model ModelOptions::read(const Runtime& runtime, bool maps) const {
  const Progress progress("reading " + std::filesystem::path(file_).filename().string());
  const Graph whole =
      runtime.read_graph(std::filesystem::path(file_),
                         {.parameters = parameters_.empty() ? checkpoint_beside(file_)
                                                            : std::filesystem::path(parameters_),
                          .map_weights = maps,
                          .may_map = watch_if_large});
  return {.graph = selected_.empty() ? whole : whole.select(selected_),
          .input_names = names_of_all_inputs(whole)};
}

}  // namespace tenon::opctl
