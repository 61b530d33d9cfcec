/// What a thread does eagerly while it builds a graph, which the graph would not otherwise know of.
#pragma once

#include <functional>
#include <memory>
#include <span>

#include "dispatch/dispatcher.hpp"
#include "graph/graph_state.hpp"

namespace tenon::detail {

class Trace;

/// What is behind a TracingScope.
struct TracedCode {
  std::shared_ptr<Trace> trace;
  std::function<void(const Tensor&)> on_read;
};

/// This thread's innermost scope, or null.
extern constinit thread_local TracedCode* traced_code;

/// False only if this thread has no unfinished builder.
extern constinit thread_local bool may_be_building;

/// This thread counts as building a graph while the result lives.
[[nodiscard]] std::shared_ptr<const void> begin_building();

/// The graph that takes a call on real tensors, which must be made in a scope, or null.
Trace* trace_for_side_effects(const Call& call);

/// Whether a real tensor has an attachment or derives from one that has. It tells the scope.
bool note_read(TensorState& tensor);

/// Marks results as derived from an attachment if a source is, and this thread is building a graph.
void follow_attachments(const Call& call, std::span<Tensor> results);
void follow_attachments(std::span<const Tensor> sources, std::span<Tensor> results);

/// Whether `holds` is true of a graph, or of any within it.
bool any_within(const TenonGraph& graph, const std::function<bool(const TenonGraph&)>& holds);

}  // namespace tenon::detail
