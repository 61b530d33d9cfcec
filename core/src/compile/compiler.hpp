#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "compile/constant_cache.hpp"
#include "compile/plan.hpp"

namespace tenon::detail {

/// What all the plans of one function are made from.
struct CompileJob {
  const GraphBody& graph;
  DeviceState& device;
  const CompileOptions& options;
  ConstantCache& cache;
  const Cancellation& cancellation;
};

/// Infers the whole graph for inputs of known types, and then plans it as the mode allows.
Plan make_plan(const CompileJob& job, std::span<const ValueType> inputs,
               std::vector<std::string>& warnings);

}  // namespace tenon::detail
