/// What a thread does eagerly while it builds a graph, which the graph would not otherwise know of.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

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

/// Tells the scope of a real tensor that has an attachment. For one that may yet get one, the scope
/// is given its witness, which it can keep without keeping the elements.
void note_read(const Tensor& tensor);

/// Notes the sources as read and the results as derived from them, if this thread is building.
void follow_attachments(const Call& call, std::span<Tensor> results);
void follow_attachments(std::span<const Tensor> sources, std::span<Tensor> results);

/// The constants of a graph, and of those within it.
std::vector<Tensor> constants_within(const TenonGraph& graph);

}  // namespace tenon::detail
