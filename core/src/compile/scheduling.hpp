#pragma once

#include <memory>

#include "compile/constant_cache.hpp"
#include "compile/schedule.hpp"
#include "compile/sequel.hpp"
#include "infer/inferrer.hpp"

namespace tenon::detail {

/// What all the schedules of one function are made from.
struct CompileJob {
  const GraphBody& graph;
  DeviceState& device;
  const CompileOptions& options;
  ConstantCache& cache;
  const Cancellation& cancellation;

  /// If set, only the part before it is compiled.
  const Sequel* sequel;
};

/// Compiles a graph as the mode allows. `inferred` has inferred it for the symbols' first shape.
std::shared_ptr<const Schedule> make_schedule(const CompileJob& job, Inferrer& inferred,
                                              std::unique_ptr<Symbols> symbols);

}  // namespace tenon::detail
