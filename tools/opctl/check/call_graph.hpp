/// A case as a graph.
#pragma once

#include <tenon/tenon.hpp>
#include <vector>

#include "opctl/check/case.hpp"

namespace tenon::opctl::check {

/// Which inputs of a case are constants of its graph.
enum class Constants : uint8_t {
  none,
  contents,  ///< Those that the hooks read.
  weights,   ///< Those, and all the others but the first.
};

struct GraphForm {
  Constants constants = Constants::contents;

  /// One for each input of the case. By default the graph declares the actual shapes.
  std::vector<PartialShape> shapes = {};

  /// Puts elementwise calls that cancel each other around the operator, for it to fuse with and to
  /// take memory from.
  bool has_neighbours = false;
};

/// Whether a runtime has the operators that serve as neighbours.
bool offers_neighbours(const Runtime& runtime);

/// The graph's inputs are named by `input_name`, and its outputs are numbered from "0".
Graph graph_of(const Runtime& runtime, const Operator& op, const Case& call,
               const GraphForm& form = {});

}  // namespace tenon::opctl::check
