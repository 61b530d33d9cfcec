#pragma once

#include <functional>
#include <string>
#include <vector>

#include "values.hpp"

namespace tenon::ort {

using Nodes = std::vector<Ort::ConstNode>;

/// Is told why a node is left to ONNX Runtime.
using RefusalListener = std::function<void(const std::string&)>;

/// The nodes that Tenon can import, in groups that can each run as one node.
std::vector<Nodes> find_partitions(const Runtime& runtime, const Ort::ConstGraph& graph,
                                   const RefusalListener& on_refusal);

}  // namespace tenon::ort
