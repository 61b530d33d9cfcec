/// The way between the tensors that a caller names and those that a function takes and gives.
#pragma once

#include <span>
#include <string>
#include <tenon/core/function.hpp>
#include <vector>

#include "compile/growth.hpp"

namespace tenon::detail {

/// The function that takes the optional inputs among these too, which may be the same one.
Function function_for(const Function& function, const NamedTensors& inputs);

/// The tensors in the graph's order, with gaps for the `state`. Rejects any other gap.
std::vector<Tensor> inputs_in_order(const GraphBody& graph, const NamedTensors& inputs,
                                    std::span<const StatePlaces> state = {});

/// A copy of the inputs in which all bools are 0 or 1. It is empty if they are so already.
std::vector<Tensor> settled_inputs(std::span<const Tensor> inputs);

/// The outputs by their names, but for those that are absent.
NamedTensors named_outputs(const GraphBody& graph, std::vector<Tensor> outputs);

}  // namespace tenon::detail
