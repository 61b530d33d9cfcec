/// How what a graph declares of its inputs and outputs meets what is given and inferred.
#pragma once

#include <string>
#include <vector>

#include "infer/inferrer.hpp"

namespace tenon::detail {

void check_input_dtype(const ValueType& declared, DType given);
void check_output_dtype(const ValueType& declared, DType inferred);

/// One type per input of the graph: what is given of it by name, completed from its declaration.
std::vector<ValueType> complete_input_types(const GraphBody& graph,
                                            const std::vector<ValueType>& given);

/// The same, and where no shape is given, with the usual number for each name that has one.
std::vector<ValueType> usual_input_types(const GraphBody& graph,
                                         const std::vector<ValueType>& given);

/// Rejects the type of an input if no plan can be made for it.
void require_whole_type(const ValueType& type);

/// Rejects a type that its input's declaration rules out. Where one name stands for two numbers,
/// that is an error in a graph built in code, and a warning in an imported one.
void check_input_types(const GraphBody& graph, const std::vector<ValueType>& types,
                       std::vector<std::string>& warnings);

/// Rejects a wrong declared dtype, and warns of a wrong declared shape.
void check_output_types(const GraphBody& graph, Inferrer& inferrer,
                        std::vector<std::string>& warnings);

/// Sets the dtypes of a node's outputs, if those of its inputs are known. `dtypes` is by value.
void infer_node_dtypes(const GraphBody& graph, const GraphNode& node,
                       std::vector<TenonDType>& dtypes);

}  // namespace tenon::detail
