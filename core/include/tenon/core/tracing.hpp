/// What a library needs to turn a host's code into a graph that can stand for it.
#pragma once

#include <functional>
#include <memory>
#include <tenon/core/graph.hpp>
#include <tenon/core/tensor.hpp>

namespace tenon {

namespace detail {
struct TracedCode;
}

/// Whether any node has side effects, in the graph or its subgraphs.
[[nodiscard]] bool has_side_effects(const Graph& graph);

/// Whether a constant of the graph or its subgraphs was copied from a tensor that now has an
/// attachment, or from what the builder's thread computed from one while it was building.
[[nodiscard]] bool closes_over_attachment(const Graph& graph);

/// Has one owner for all the symbolic tensors of a builder, and none for a real tensor.
[[nodiscard]] std::weak_ptr<const void> builder_identity(const Tensor& tensor);

/// While it lives, this thread runs code that a graph will stand for. So a call with side effects
/// is added to the graph even if its inputs are real, and a Function with side effects is refused.
class TracingScope {
 public:
  /// `on_read` is told of each real tensor that is read: if it has no attachment, by a stand-in.
  TracingScope(GraphBuilder& builder, std::function<void(const Tensor&)> on_read);

  /// Suspends the scopes around it.
  TracingScope();

  TracingScope(const TracingScope&) = delete;
  TracingScope& operator=(const TracingScope&) = delete;
  ~TracingScope();

 private:
  std::unique_ptr<detail::TracedCode> own_;
  detail::TracedCode* outer_;
};

}  // namespace tenon
