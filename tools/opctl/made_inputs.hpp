/// Inputs for a model whose user gave none. A file seldom says which sizes and integers are valid,
/// so these are found by trial: an attempt that throws an `invalid_input` leads to another.
#pragma once

#include <functional>
#include <tenon/tenon.hpp>
#include <vector>

namespace tenon::opctl {

/// Makes attempts with a whole type for each input, which agrees with `given`, until one succeeds.
void try_input_types(const Graph& graph, const std::vector<ValueType>& given,
                     const std::function<void(const std::vector<ValueType>&)>& attempt);

/// The same with tensors: those that are given, and others with these `shapes`. Floats are random
/// in [0.5, 1), and integers and bools all 1, or else all 0. Returns those that succeeded.
NamedTensors try_inputs(const Graph& graph, const NamedTensors& given,
                        const std::vector<ValueType>& shapes,
                        const std::function<void(const NamedTensors&)>& attempt);

std::vector<ValueType> types_of_tensors(const NamedTensors& tensors);

}  // namespace tenon::opctl
