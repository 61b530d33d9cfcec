/// Inputs for a model whose user gave none. A file seldom says which sizes and integers are valid,
/// so these are found by trial: an attempt that throws an `invalid_input` leads to another.
#pragma once

#include <functional>
#include <tenon/tenon.hpp>
#include <vector>

#include "opctl/execution.hpp"
#include "opctl/terminal.hpp"

namespace tenon::opctl {

/// Makes attempts with a whole type for each input, which agrees with `given`, until one succeeds.
void try_input_types(const Graph& graph, const std::vector<ValueType>& given,
                     const std::function<void(const std::vector<ValueType>&)>& attempt);

/// A run of a model, which must heed the cancellation.
using ModelRun = std::function<void(const NamedTensors&, const Cancellation&)>;

/// The same with tensors: those that the execution gives, and made ones. Floats are random in
/// [0.5, 1), and integers and bools all 1, or else all 0. One integer that the model compares with
/// a constant is first tried as that. Returns those that succeeded.
NamedTensors try_inputs(const Execution& execution, const ModelRun& attempt);

/// The types of those `inputs` that the execution does not give.
std::vector<ValueType> made_among(const NamedTensors& inputs, const Execution& execution);

/// Adds the rows of a report that list them.
void list_made_inputs(const std::vector<ValueType>& made, Table& table);

std::vector<ValueType> types_of_tensors(const NamedTensors& tensors);

}  // namespace tenon::opctl
