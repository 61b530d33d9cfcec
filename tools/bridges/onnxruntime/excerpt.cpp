// ONNX Runtime's own converter takes only a whole graph, and none that has a sequence anywhere.

#include "excerpt.hpp"

#include <google/protobuf/io/coded_stream.h>
#include <onnx/onnx_pb.h>

#include <array>
#include <deque>
#include <string>
#include <tenon/core/pieces.hpp>
#include <unordered_set>

#include "attributes.hpp"

namespace tenon::ort {
namespace {

using Bytes = std::span<const std::byte>;

Ort::ConstValue initializer_of(const Ort::ConstValueInfo& value) {
  Ort::ConstValue elements;
  Ort::ThrowOnError(value.GetInitializer(elements));
  return elements;
}

/// Writes all of a tensor but its elements, which it returns.
Bytes write_tensor_type(const Ort::ConstValue& value, onnx::TensorProto& proto) {
  const Ort::TensorTypeAndShapeInfo type = value.GetTensorTypeAndShapeInfo();
  if (type.GetElementType() == ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING) {
    throw Error(ErrorCode::unsupported, "unsupported element type STRING");
  }

  proto.set_data_type(type.GetElementType());
  for (const int64_t size : type.GetShape()) {
    proto.add_dims(size);
  }
  return {static_cast<const std::byte*>(value.GetTensorRawData()), value.GetTensorSizeInBytes()};
}

void write_tensor(const Ort::ConstValue& value, onnx::TensorProto& proto) {
  const Bytes elements = write_tensor_type(value, proto);
  proto.set_raw_data(elements.data(), elements.size());
}

/// Its sizes are left out, as ONNX Runtime does not hold a run to those that it has inferred.
void write_port(const Ort::ConstValueInfo& value, onnx::ValueInfoProto& proto) {
  proto.set_name(value.GetName());
  const Ort::ConstTypeInfo type = value.TypeInfo();
  if (type.GetONNXType() != ONNX_TYPE_TENSOR) {
    throw Error(ErrorCode::unsupported, "unsupported: '" + proto.name() + "' is no dense tensor");
  }

  const DType dtype =
      dtype_from(type.GetTensorTypeAndShapeInfo().GetElementType(), "'" + proto.name() + "'");
  proto.mutable_type()->mutable_tensor_type()->set_elem_type(element_type_of(dtype));
}

/// The node that holds a subgraph gives it its types. Only the rank of a loop's counter matters.
void write_subgraph_input(const Ort::ConstValueInfo& value, onnx::ValueInfoProto& proto) {
  proto.set_name(value.GetName());
  if (const Ort::ConstTypeInfo type = value.TypeInfo(); type.GetONNXType() == ONNX_TYPE_TENSOR) {
    for (size_t axis = 0; axis < type.GetTensorTypeAndShapeInfo().GetDimensionsCount(); ++axis) {
      proto.mutable_type()->mutable_tensor_type()->mutable_shape()->add_dim();
    }
  }
}

void write_attribute(const Ort::ConstOpAttr& attribute, onnx::AttributeProto& proto) {
  using onnx::AttributeProto;
  const auto assign = [](auto* field, const auto& items) {
    field->Add(items.begin(), items.end());
  };

  proto.set_name(attribute.GetName());
  switch (attribute.GetType()) {
    case ORT_OP_ATTR_INT:
      proto.set_i(item_of<int64_t>(attribute));
      return proto.set_type(AttributeProto::INT);
    case ORT_OP_ATTR_FLOAT:
      proto.set_f(item_of<float>(attribute));
      return proto.set_type(AttributeProto::FLOAT);
    case ORT_OP_ATTR_STRING:
      proto.set_s(item_of<std::string>(attribute));
      return proto.set_type(AttributeProto::STRING);
    case ORT_OP_ATTR_INTS:
      assign(proto.mutable_ints(), items_of<int64_t>(attribute));
      return proto.set_type(AttributeProto::INTS);
    case ORT_OP_ATTR_FLOATS:
      assign(proto.mutable_floats(), items_of<float>(attribute));
      return proto.set_type(AttributeProto::FLOATS);
    case ORT_OP_ATTR_STRINGS:
      assign(proto.mutable_strings(), items_of<std::string>(attribute));
      return proto.set_type(AttributeProto::STRINGS);
    case ORT_OP_ATTR_TENSOR:
      write_tensor(tensor_of(attribute).GetConst(), *proto.mutable_t());
      return proto.set_type(AttributeProto::TENSOR);
    default:
      throw Error(ErrorCode::unsupported, "unsupported type of attribute '" + proto.name() + "'");
  }
}

void write_node(const Ort::ConstNode& node, onnx::NodeProto& proto);

void write_subgraph(const Ort::ConstGraph& graph, onnx::GraphProto& proto) {
  proto.set_name(graph.GetName());
  for (const Ort::ConstValueInfo& input : graph.GetInputs()) {
    write_subgraph_input(input, *proto.add_input());
  }
  for (const Ort::ConstValueInfo& output : graph.GetOutputs()) {
    proto.add_output()->set_name(output.GetName());
  }
  for (const Ort::ConstValueInfo& constant : graph.GetInitializers()) {
    onnx::TensorProto& initializer = *proto.add_initializer();
    initializer.set_name(constant.GetName());
    write_tensor(initializer_of(constant), initializer);
  }
  for (const Ort::ConstNode& node : graph.GetNodes()) {
    write_node(node, *proto.add_node());
  }
}

void write_node(const Ort::ConstNode& node, onnx::NodeProto& proto) {
  proto.set_name(node.GetName());
  proto.set_domain(node.GetDomain());
  proto.set_op_type(node.GetOperatorType());
  for (const Ort::ConstValueInfo& input : node.GetInputs()) {
    proto.add_input(input == nullptr ? "" : input.GetName());
  }
  for (const Ort::ConstValueInfo& output : node.GetOutputs()) {
    proto.add_output(output == nullptr ? "" : output.GetName());
  }

  for (const Ort::ConstOpAttr& attribute : node.GetAttributes()) {
    if (attribute.GetType() != ORT_OP_ATTR_GRAPH) {
      write_attribute(attribute, *proto.add_attribute());
    }
  }
  for (const auto& [name, subgraph] : node.GetSubgraphs()) {
    onnx::AttributeProto& attribute = *proto.add_attribute();
    attribute.set_name(name);
    attribute.set_type(onnx::AttributeProto::GRAPH);
    write_subgraph(subgraph, *attribute.mutable_g());
  }
}

/// The tag and the length that come before the bytes of a field.
std::string field_head(uint32_t number, uint64_t bytes) {
  using google::protobuf::io::CodedOutputStream;
  constexpr uint32_t kTypeBits = 3;
  constexpr uint32_t kDelimited = 2;
  constexpr size_t kMostBytes = 15;

  std::array<uint8_t, kMostBytes> head{};
  uint8_t* end =
      CodedOutputStream::WriteTagToArray((number << kTypeBits) | kDelimited, head.data());
  end = CodedOutputStream::WriteVarint64ToArray(bytes, end);
  return {head.data(), end};
}

/// The bytes of a model, among which the weights stay where ONNX Runtime has them. Protobuf merges
/// a field that comes again, so each weight follows the model as a graph with one initializer.
class ModelPieces {
 public:
  explicit ModelPieces(const onnx::ModelProto& model) { add(model.SerializeAsString()); }

  void add_initializer(const Ort::ConstValueInfo& value) {
    onnx::TensorProto tensor;
    tensor.set_name(value.GetName());
    const Bytes elements = write_tensor_type(initializer_of(value), tensor);

    std::string head = tensor.SerializeAsString() +
                       field_head(onnx::TensorProto::kRawDataFieldNumber, elements.size());
    head.insert(
        0, field_head(onnx::GraphProto::kInitializerFieldNumber, head.size() + elements.size()));
    head.insert(0, field_head(onnx::ModelProto::kGraphFieldNumber, head.size() + elements.size()));
    add(std::move(head));
    pieces_.push_back(elements);
  }

  [[nodiscard]] std::span<const Bytes> pieces() const { return pieces_; }

 private:
  void add(std::string bytes) {
    pieces_.push_back(std::as_bytes(std::span(owned_.emplace_back(std::move(bytes)))));
  }

  std::deque<std::string> owned_;
  std::vector<Bytes> pieces_;
};

}  // namespace

std::vector<Ort::ConstValueInfo> values_read_by(const Ort::ConstNode& node) {
  std::vector<Ort::ConstValueInfo> values = node.GetInputs();
  std::erase_if(values, [](const OrtValueInfo* value) { return value == nullptr; });
  const std::vector<Ort::ConstValueInfo> captured = node.GetImplicitInputs();
  values.insert(values.end(), captured.begin(), captured.end());
  return values;
}

Graph import_excerpt(const Runtime& runtime, const Ort::ConstGraph& graph,
                     std::span<const Ort::ConstNode> nodes,
                     std::span<const Ort::ConstValueInfo> outputs) {
  onnx::ModelProto model;
  model.set_ir_version(onnx::IR_VERSION);
  for (const auto& [domain, version] : graph.GetOperatorSets()) {
    onnx::OperatorSetIdProto& opset = *model.add_opset_import();
    opset.set_domain(domain);
    opset.set_version(version);
  }

  onnx::GraphProto& body = *model.mutable_graph();
  std::unordered_set<std::string> defined;
  for (const Ort::ConstNode& node : nodes) {
    onnx::NodeProto& written = *body.add_node();
    write_node(node, written);
    defined.insert(written.output().begin(), written.output().end());
  }
  for (const Ort::ConstValueInfo& output : outputs) {
    write_port(output, *body.add_output());
  }

  std::vector<Ort::ConstValueInfo> constants;
  for (const Ort::ConstNode& node : nodes) {
    for (const Ort::ConstValueInfo& value : values_read_by(node)) {
      if (!defined.insert(value.GetName()).second) {
        continue;
      }
      if (value.IsConstantInitializer()) {
        constants.push_back(value);
      } else {
        write_port(value, *body.add_input());
      }
    }
  }

  ModelPieces bytes(model);
  for (const Ort::ConstValueInfo& constant : constants) {
    bytes.add_initializer(constant);
  }
  return read_graph(runtime, bytes.pieces(), "model.onnx");
}

}  // namespace tenon::ort
