#pragma once

#include <onnx/onnx_pb.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <tenon/format.hpp>
#include <unordered_map>
#include <vector>

#include "importer.hpp"
#include "reader/catalog.hpp"
#include "reader/tensors.hpp"

namespace tenon::onnx_format {

/// Builds the graph of a parsed model.
void import_model(ReadContext& ctx, const onnx::ModelProto& model, RawRegions raw_regions);

/// What the scopes of one model share.
struct ModelImport {
  const ReadContext& ctx;
  Catalog catalog;
  TensorReader tensors;
  int64_t node_count = 0;
};

/// The named values of one graph, or of one call of a function, as its nodes are imported.
class Scope {
 public:
  Scope(ModelImport& model, const ImportBuilder& builder, const Opsets& opsets, int depth);

  void import_main_graph(const onnx::GraphProto& graph);

  /// See `ImportNode::body`.
  Body import_subgraph(const onnx::GraphProto& graph, const std::vector<DType>& input_dtypes,
                       const SequenceFlags& sequences, const Captures& captures,
                       size_t scalar_count) const;

  /// Adds the nodes of a function, whose outputs become those of `call`.
  void import_call(const onnx::NodeProto& call, const Values& inputs, onnx::FunctionProto function);

  /// Rejects a name that nothing defines. The empty name is that of an absent value.
  [[nodiscard]] Value lookup(const std::string& name) const;
  [[nodiscard]] const NarrowTensor* find_narrow(const std::string& name) const;
  void define(const std::string& name, Value value);

  /// Null unless the name is that of a sequence, which `lookup` rejects.
  [[nodiscard]] const Sequence* find_sequence(const std::string& name) const;
  void define(const std::string& name, Sequence sequence);

  /// What the built graph calls a node or value. A function's carry the name of its call.
  [[nodiscard]] std::string public_name(std::string_view name) const;

  [[nodiscard]] Value read_tensor(const onnx::TensorProto& tensor, const std::string& name) const {
    return model_->tensors.read(builder_, tensor, name);
  }

  [[nodiscard]] const ImportBuilder& builder() const { return builder_; }
  [[nodiscard]] const Opsets& opsets() const { return *opsets_; }

 private:
  void import_initializers(const onnx::GraphProto& graph);
  void import_nodes(const Nodes& nodes);
  void import_node(const onnx::NodeProto& node);
  [[nodiscard]] Value lookup_output(const std::string& name) const;

  [[nodiscard]] PackedItems add_sequence_input(const std::string& name, DType dtype) const;
  void add_captured_inputs(const Captures& captures);

  /// Returns whether it is a sequence.
  [[nodiscard]] bool add_subgraph_output(const onnx::ValueInfoProto& output) const;

  /// Gives a tensor or sequence of another scope a name in this one. `value` is absent for a
  /// sequence.
  void adopt(const std::string& name, Value value, const Sequence* sequence);

  ModelImport* model_;
  ImportBuilder builder_;
  const Opsets* opsets_;
  int depth_;
  std::unordered_map<std::string, Value> values_;
  std::unordered_map<std::string, Value> captured_;  ///< The graph's own names hide these.
  std::unordered_map<std::string, Sequence> sequences_;
  std::unordered_map<std::string, Sequence> captured_sequences_;

  /// Why each initializer that Tenon cannot hold is unsupported. Only a use of it is an error.
  std::unordered_map<std::string, std::string> unreadable_;

  /// Those of them that the operators of quantisation can use all the same.
  std::unordered_map<std::string, NarrowTensor> narrow_;

  std::string prefix_;
  std::unordered_map<std::string_view, std::string> output_names_;
};

}  // namespace tenon::onnx_format
