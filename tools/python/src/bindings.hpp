#pragma once

#include "interpreter.hpp"

namespace tenon::python {

nb::class_<Tensor> bind_tensors(nb::module_& module);
void bind_dlpack(nb::module_& module, nb::class_<Tensor>& tensor);
void bind_operators(nb::module_& module, nb::class_<Tensor>& tensor);
void bind_graphs(nb::module_& module);
void bind_functions(nb::module_& module);
void bind_gradients(nb::module_& module);
void bind_parameters(nb::module_& module);
void bind_torch_calls(nb::module_& module);

/// Calls an operator, without the GIL unless the work is small.
std::vector<Tensor> run_operator(const Operator& op, std::span<const Tensor> inputs,
                                 const Attributes& attributes = {}, CallOptions options = {});

/// The Closure of a Graph, Function or Session that `tenon.trace` made, or None.
nb::object closure_of(nb::handle traced);

/// A graph for Python that holds the same parameters' values as `source`, a Graph or a Function.
nb::object derived_graph(Graph graph, nb::handle source);

/// Comes before each use of a Graph or Function, which may hold the old value of a variable.
void require_unchanged(nb::handle traced);

}  // namespace tenon::python
