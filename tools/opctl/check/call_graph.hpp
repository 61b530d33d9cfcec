/// A case as a graph.
#pragma once

#include <optional>
#include <tenon/tenon.hpp>
#include <vector>

#include "opctl/check/case.hpp"

namespace tenon::opctl::check {

/// Whether the inputs that the hooks read are constants of a case's graph.
enum class Constants : uint8_t { none, contents };

struct GraphForm {
  Constants constants = Constants::contents;

  /// The other inputs that are constants.
  std::vector<size_t> weights = {};

  /// One for each input of the case. By default the graph declares the actual shapes.
  std::vector<PartialShape> shapes = {};

  /// Puts elementwise calls that cancel each other around the operator, for it to fuse with and to
  /// take memory from.
  bool has_neighbours = false;

  /// A call of constants that comes first, and shares those that equal the case's. It adds a last
  /// output.
  std::optional<Case> twin = std::nullopt;
};

/// Whether a runtime has the operators that serve as neighbours.
bool offers_neighbours(const Runtime& runtime);

/// The graph's inputs are named by `input_name`, and its outputs are numbered from "0".
Graph graph_of(const Runtime& runtime, const Operator& op, const Case& call,
               const GraphForm& form = {});

}  // namespace tenon::opctl::check
