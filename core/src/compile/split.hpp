/// A model may work out a size from data, as one that speaks does with the length of its sound, and
/// do most of its work after that. All of that work would be eager calls. So such a graph is split
/// there, and its second part is compiled when its sizes are known.
#pragma once

#include <optional>
#include <span>

#include "graph/graph_state.hpp"

namespace tenon::detail {

struct Split {
  /// The whole graph, so that it is inferred as such, but with the tail's inputs as its outputs.
  GraphBody head;

  /// It has the whole graph's outputs.
  GraphBody tail;
};

/// Whether the elements of an input may decide a size. It runs no hook.
bool has_sizes_from_data(const GraphBody& graph);

/// Splits a graph if that pays for inputs like these. The parts serve any others too.
std::optional<Split> split_at_open_sizes(const GraphBody& graph, std::span<const Tensor> inputs);

}  // namespace tenon::detail
