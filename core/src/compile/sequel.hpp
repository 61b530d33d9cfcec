/// A size that only a run can tell, such as the length of the sound that a text becomes, would
/// leave every later node an eager call. If layers follow it, they become a graph of their own
/// instead, which is compiled once the size is known.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "infer/inferrer.hpp"

namespace tenon::detail {

/// The later part of a graph, and what is left of the graph before it.
struct Sequel {
  /// It gives all the outputs of the whole.
  std::shared_ptr<const TenonGraph> graph;

  /// The values of the whole that are its inputs, and the nodes that run to make them.
  std::vector<int32_t> handed;
  std::vector<int32_t> earlier_nodes;
};

/// The nodes that should wait for sizes which `inferred` lacks, in order. Mostly there are none.
std::vector<int32_t> late_nodes(const GraphBody& graph, Inferrer& inferred);

Sequel make_sequel(const TenonGraph& graph, const std::vector<int32_t>& late);

}  // namespace tenon::detail
