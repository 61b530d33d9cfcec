#pragma once

#include <string>
#include <tenon/core/graph.hpp>
#include <vector>

namespace tenon {

struct DifferentiateOptions {
  /// The outputs whose total is differentiated. By default they are all the floating-point ones.
  std::vector<std::string> outputs = {};

  /// The inputs that get a gradient. By default they are all the floating-point ones.
  std::vector<std::string> inputs = {};

  /// Adds an input "y.head" for the head gradient of each chosen output "y", instead of ones.
  bool heads = false;
};

/// A graph that also has an output "x.grad" for each chosen input "x". Where a name is taken its
/// ending is repeated, so a second derivative is "x.grad.grad".
[[nodiscard]] Graph differentiate(const Graph& graph, const DifferentiateOptions& options = {});

}  // namespace tenon
