/// Which values a node needs, and the order of nodes that follows from it.
#pragma once

#include <onnx/onnx_pb.h>

#include <string_view>
#include <vector>

namespace tenon::onnx_format {

using Nodes = google::protobuf::RepeatedPtrField<onnx::NodeProto>;

/// A node's name, or else that of its first output.
std::string_view label_of(const onnx::NodeProto& node);

/// The names that a node's subgraphs use but do not define, in the order of their first use.
std::vector<std::string_view> captured_names(const onnx::NodeProto& node);

/// The nodes, each after those that it needs and otherwise in their own order. Rejects a cycle.
std::vector<const onnx::NodeProto*> sort_nodes(const Nodes& nodes);

}  // namespace tenon::onnx_format
