#pragma once

#include <functional>
#include <optional>
#include <string>
#include <tenon/tenon.hpp>
#include <utility>
#include <vector>

#include "opctl/command.hpp"

namespace tenon::opctl {

/// A model that was read, cut down to the outputs that were selected.
struct Model {
  Graph graph;

  /// Of the whole model, whether or not `graph` still needs them.
  std::vector<std::string> input_names;

  /// An argument NAME=VALUE, or a bare VALUE.
  struct Assignment {
    std::optional<std::string> name;
    std::string value;
  };

  /// Splits an argument, whose name and value may each hold a '='.
  [[nodiscard]] Assignment split(const std::string& argument) const;

  /// The name of the input that a bare VALUE is for. Throws unless there is exactly one.
  [[nodiscard]] std::string only_input(const std::string& value) const;

  /// Whether the model has this input, but the selected outputs do not need it.
  [[nodiscard]] bool ignores(const std::string& name) const;

  /// The types that the arguments of `shape_option` give.
  [[nodiscard]] std::vector<ValueType> given_shapes(
      const std::vector<std::string>& arguments) const;
};

/// Puts `size` wherever the types have the named size `name`. A number or "?" is no name.
void replace_size(std::vector<ValueType>& types, const Size& name, const Size& size);

/// Those that a node has as attributes, with the attributes' names.
std::vector<std::pair<std::string, Graph>> subgraphs_of(const Graph::Node& node);

/// Whether the test holds for a node of the graph, or of a graph within it.
bool any_node(const Graph& graph, const std::function<bool(const Graph::Node&)>& test);

Option shape_option(std::vector<std::string>& arguments);

/// The options that name a model.
class ModelOptions {
 public:
  Options options();

  /// A command that `maps` must call `check_mapped_files` before it gives what the weights decide.
  [[nodiscard]] Model read(const Runtime& runtime, bool maps = true) const;

 private:
  std::string file_;
  std::string parameters_;
  std::vector<std::string> selected_;
};

}  // namespace tenon::opctl
