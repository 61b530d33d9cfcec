#pragma once

#include <memory>
#include <span>
#include <vector>

#include "compile/split.hpp"
#include "execute/function_state.hpp"

namespace tenon::detail {

/// Runs the two parts of a split graph in turn, each as a function with plans of its own.
class SplitFunction {
 public:
  SplitFunction(Split parts, DeviceState& device, const CompileOptions& options);

  /// The time of the head's last step includes all of the tail's.
  std::vector<Tensor> run(std::span<const Tensor> inputs, const RunOptions& options);

  /// It has the whole graph's inputs, and the only plans that can be made before a run.
  [[nodiscard]] FunctionState& head() { return head_; }

  void trim();

 private:
  TenonGraph head_graph_;
  TenonGraph tail_graph_;
  FunctionState head_;
  FunctionState tail_;
};

}  // namespace tenon::detail
