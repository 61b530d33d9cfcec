#pragma once

#include <tenon/abi.h>

#include <optional>
#include <vector>

#include "dims/dim_store.hpp"

namespace tenon::detail {

/// What inference has found of a subgraph's outputs, for one set of inputs.
struct SubgraphFacts {
  std::vector<TenonDType> dtypes;

  /// Nothing stands for an unknown rank. There are none if the inputs conflict with the graph.
  std::vector<std::optional<std::vector<TenonDim>>> shapes;

  /// The store of those dims, and its symbols for the inputs' symbolic sizes, in order.
  DimStore dims;
  std::vector<TenonDim> symbols;
};

}  // namespace tenon::detail
