/// Running gradient hooks for a library that can differentiate graphs, which the core cannot.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <tenon/core/graph.hpp>
#include <tenon/core/operator.hpp>
#include <vector>

namespace tenon {

/// What a hook asks about one of its operator's graphs.
struct SubgraphGradient {
  Graph graph;
  std::vector<Tensor> inputs;

  /// Absent for an output that has no part in it.
  std::vector<Tensor> output_gradients;
  std::vector<bool> wanted;

  /// Where to add the calls, unless they are to run at once.
  std::optional<GraphBuilder> builder;
};

struct HookOptions {
  /// Whether a gradient reaches each output, or only zeros. If it is empty, one reaches all.
  std::vector<bool> reached = {};

  /// Gives a gradient for each wanted input, or an absent tensor for zeros.
  std::function<std::vector<Tensor>(SubgraphGradient&)> differentiate = nullptr;

  Cancellation cancellation = {};
};

/// Like `Operator::gradient`, but it gives nothing if the hook declines.
[[nodiscard]] std::optional<std::vector<Tensor>> try_gradient(
    const Operator& op, const Operator::Record& call, std::span<const Tensor> output_gradients,
    const std::vector<bool>& wanted, const HookOptions& options);

/// The error of a call whose hook has declined.
[[noreturn]] void throw_declined_gradient(const Operator& op, const Operator::Record& call);

}  // namespace tenon
