/// The gradient of a `loop` or `scan` in a graph, whose trip count only a run can tell. The body
/// runs once more to stack its states, and a `scan` of its gradient then walks them backward.
#pragma once

#include <tenon/plugin.hpp>

namespace tenon::control {

/// A call's inputs are (controls, states, sequences, captures), and its body's are in the same
/// places. The body's results are (controls, states, items), and the call's are those without the
/// controls.
struct Steps {
  sdk::Subgraph body;

  /// The dtypes of the scalars that the body takes first, and how many it gives first.
  std::vector<sdk::DType> control_inputs = {};
  int control_results = 0;

  int states = 0;
  int sequences = 0;

  /// Of the sequences and of the stacked items. An empty list stands for zeros.
  sdk::Ints input_axes = {};
  sdk::Ints output_axes = {};
};

/// It declines if calls run at once: the decomposition then serves, and lets states change shape.
void steps_gradient(sdk::GradientContext& ctx, const Steps& steps);

}  // namespace tenon::control
