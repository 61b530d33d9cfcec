#pragma once

#include <span>
#include <vector>

#include "values.hpp"

namespace tenon::ort {

/// What a node reads: its inputs that are there, and what its subgraphs capture.
std::vector<Ort::ConstValueInfo> values_read_by(const Ort::ConstNode& node);

/// Reads some nodes of a graph as an ONNX model with these outputs, and copies their constants.
/// Its inputs have the names of the other values that the nodes read.
Graph import_excerpt(const Runtime& runtime, const Ort::ConstGraph& graph,
                     std::span<const Ort::ConstNode> nodes,
                     std::span<const Ort::ConstValueInfo> outputs);

}  // namespace tenon::ort
