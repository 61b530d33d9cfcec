#include <onnx/defs/attr_proto_util.h>
#include <onnx/defs/schema.h>

#include <algorithm>
#include <forward_list>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "importer.hpp"
#include "reader/dependencies.hpp"
#include "reader/newer_schemas.hpp"
#include "reader/schemas.hpp"
#include "reader/scope.hpp"
#include "reader/tensors.hpp"

namespace tenon::onnx_format {
namespace {

using onnx::AttributeProto;

const AttributeProto* given_attribute(const onnx::NodeProto& node, std::string_view name) {
  for (const AttributeProto& attribute : node.attribute()) {
    if (attribute.name() == name) {
      return &attribute;
    }
  }
  return nullptr;
}

Ints ints_of(const AttributeProto& attribute) {
  return {attribute.ints().data(), static_cast<size_t>(attribute.ints_size())};
}

/// The tensor that an attribute of a Constant node stands for, unless it holds one itself.
onnx::TensorProto tensor_of_numbers(const AttributeProto& attribute) {
  onnx::TensorProto tensor;
  switch (attribute.type()) {
    case AttributeProto::INT:
      tensor.add_int64_data(attribute.i());
      break;
    case AttributeProto::INTS:
      *tensor.mutable_int64_data() = attribute.ints();
      tensor.add_dims(attribute.ints_size());
      break;
    case AttributeProto::FLOAT:
      tensor.add_float_data(attribute.f());
      break;
    case AttributeProto::FLOATS:
      *tensor.mutable_float_data() = attribute.floats();
      tensor.add_dims(attribute.floats_size());
      break;
    default:
      unsupported("unsupported attribute '", attribute.name(), "'");
  }

  const bool integral =
      attribute.type() == AttributeProto::INT || attribute.type() == AttributeProto::INTS;
  tensor.set_data_type(integral ? onnx::TensorProto::INT64 : onnx::TensorProto::FLOAT);
  return tensor;
}

Argument plain_argument(const AttributeProto& attribute) {
  const std::string& name = attribute.name();
  switch (attribute.type()) {
    case AttributeProto::INT:
      return {name, attribute.i()};
    case AttributeProto::FLOAT:
      return {name, attribute.f()};
    case AttributeProto::STRING:
      return {name, std::string_view(attribute.s())};
    case AttributeProto::INTS:
      return {name, ints_of(attribute)};
    case AttributeProto::FLOATS:
      return {name,
              Floats(std::vector<double>(attribute.floats().begin(), attribute.floats().end()))};
    default:
      unsupported("unsupported type ", AttributeProto::AttributeType_Name(attribute.type()),
                  " of attribute '", name, "'");
  }
}

/// The result points into the constant, which lasts as long as its builder.
TenonTensor raw_tensor(Value constant) {
  const TensorView view = constant.read();
  return {.struct_size = sizeof(TenonTensor),
          .kind = TENON_KIND_TENSOR,
          .dtype = static_cast<TenonDType>(view.dtype()),
          .rank = static_cast<int32_t>(view.rank()),
          .shape = const_cast<int64_t*>(view.shape().data()),
          .strides = const_cast<int64_t*>(view.strides().data()),
          .data = view.data(),
          .flags = TENON_TENSOR_DENSE};
}

onnx::FunctionProto function_body(const onnx::OpSchema& definition, const onnx::NodeProto& node,
                                  const ImportNode& call) {
  if (definition.HasFunction()) {
    return *definition.GetFunction(definition.function_opset_versions().front());
  }

  std::vector<onnx::TypeProto> types(call.inputs().size());
  for (size_t index = 0; index < types.size(); ++index) {
    if (const Sequence* sequence = call.sequence(index)) {
      onnx::TypeProto& item = *types[index].mutable_sequence_type()->mutable_elem_type();
      item.mutable_tensor_type()->set_elem_type(dtype_to_onnx(item_dtype(*sequence)));
    } else if (call.input(index)) {
      types[index].mutable_tensor_type()->set_elem_type(dtype_to_onnx(call.input(index).dtype()));
    }
  }

  onnx::FunctionProto function;
  const bool is_built = definition.HasContextDependentFunction() &&
                        definition.BuildContextDependentFunction(
                            onnx::FunctionBodyBuildContextImpl(node, types), function,
                            definition.context_dependent_function_opset_versions().front());
  if (!is_built) {
    unsupported("unsupported opset, inputs or attributes");
  }
  return function;
}

}  // namespace

ImportNode::ImportNode(Scope& scope, const onnx::NodeProto& node, const Schema* schema,
                       Values inputs)
    : scope_(&scope), node_(&node), schema_(schema), inputs_(std::move(inputs)) {}

int ImportNode::opset() const { return scope_->opsets().version_of(node_->domain()); }

const Sequence* ImportNode::sequence(size_t index) const {
  return index < inputs_.size() ? scope_->find_sequence(node_->input(static_cast<int>(index)))
                                : nullptr;
}

int ImportNode::output_count() const { return node_->output_size(); }

bool ImportNode::wants_output(int index) const {
  return index < output_count() && !node_->output(index).empty();
}

bool ImportNode::has_attr(const char* name) const {
  return given_attribute(*node_, name) != nullptr;
}

template <>
bool ImportNode::attr<bool>(const char* name) const {
  return find_attr(name).i() != 0;
}

template <>
int64_t ImportNode::attr<int64_t>(const char* name) const {
  return find_attr(name).i();
}

template <>
double ImportNode::attr<double>(const char* name) const {
  return find_attr(name).f();
}

template <>
std::string_view ImportNode::attr<std::string_view>(const char* name) const {
  return find_attr(name).s();
}

template <>
DType ImportNode::attr<DType>(const char* name) const {
  return dtype_from_onnx(find_attr(name).i());
}

template <>
Ints ImportNode::attr<Ints>(const char* name) const {
  return ints_of(find_attr(name));
}

template <>
Value ImportNode::attr<Value>(const char* name) const {
  return scope_->read_tensor(find_attr(name).t(), "");
}

std::vector<double> ImportNode::reals(const char* name) const {
  return {find_attr(name).floats().begin(), find_attr(name).floats().end()};
}

std::vector<std::string> ImportNode::strings(const char* name) const {
  return {find_attr(name).strings().begin(), find_attr(name).strings().end()};
}

const NarrowTensor* ImportNode::narrow_input(int index) const {
  return index < node_->input_size() ? scope_->find_narrow(node_->input(index)) : nullptr;
}

Value ImportNode::input_or_attr(size_t index, const char* name) const {
  return has_attr(name) ? integers(attr<Ints>(name)) : input(index);
}

Value ImportNode::call(const std::string& op, const Values& inputs,
                       const Arguments& arguments) const {
  return call_all(op, inputs, arguments, 1)[0];
}

Values ImportNode::call_all(const std::string& op, const Values& inputs, const Arguments& arguments,
                            int count) const {
  return builder().add({.op = op,
                        .inputs = inputs,
                        .arguments = arguments,
                        .output_count = count,
                        .name = to_text(scope_->public_name(label_of(*node_)), "/", op)});
}

Value ImportNode::emit(const std::string& op, const Values& inputs, const Arguments& arguments,
                       int index) const {
  const Value result = builder().add({.op = op,
                                      .inputs = inputs,
                                      .arguments = arguments,
                                      .name = scope_->public_name(label_of(*node_)),
                                      .output_names = {output_name(index)}})[0];
  set_output(index, result);
  return result;
}

void ImportNode::emit_all(NodeSpec spec, const SequenceFlags& sequences) const {
  const auto is_sequence = [&](size_t index) {
    return index < sequences.size() && sequences[index];
  };

  spec.name = scope_->public_name(label_of(*node_));
  for (int index = 0; index < output_count(); ++index) {
    spec.output_names.push_back(output_name(index));
    if (is_sequence(index)) {
      spec.output_names.emplace_back();
    }
  }
  spec.output_count = static_cast<int>(spec.output_names.size());

  const Values results = builder().add(spec);
  auto next = results.begin();
  for (int index = 0; index < output_count(); ++index) {
    if (is_sequence(index)) {
      set_output(index, PackedItems{.elements = *next++, .shapes = *next++});
    } else {
      set_output(index, *next++);
    }
  }
}

void ImportNode::set_output(int index, Sequence sequence) const {
  if (wants_output(index)) {
    scope_->define(node_->output(index), std::move(sequence));
  }
}

void ImportNode::set_output(int index, Value value) const {
  if (wants_output(index)) {
    scope_->define(node_->output(index), value);
  }
}

Value ImportNode::constant_value() const {
  require(node_->attribute_size() == 1, "it must have exactly one attribute");
  const AttributeProto& value = node_->attribute(0);
  return value.has_t() ? scope_->read_tensor(value.t(), output_name(0))
                       : scope_->read_tensor(tensor_of_numbers(value), output_name(0));
}

Captures ImportNode::captures() const {
  Captures captures;
  for (const std::string_view name : captured_names(*node_)) {
    if (const Sequence* sequence = scope_->find_sequence(std::string(name))) {
      const PackedItems items = packed(builder(), *sequence);
      captures.names.emplace_back(name);
      captures.sequences.push_back(true);
      captures.values.insert(captures.values.end(), {items.elements, items.shapes});
    } else if (const Value value = scope_->lookup(std::string(name))) {
      captures.names.emplace_back(name);
      captures.sequences.push_back(false);
      captures.values.push_back(value);
    }
  }
  return captures;
}

Subgraph ImportNode::subgraph(const char* name, const std::vector<DType>& input_dtypes,
                              const Captures& captures, size_t scalar_count) const {
  const Body imported =
      body(name, input_dtypes, SequenceFlags(input_dtypes.size()), captures, scalar_count);
  require(std::ranges::count(imported.sequences, true) == 0, "'", name, "' may give no sequence");
  return imported.graph;
}

Body ImportNode::body(const char* name, const std::vector<DType>& input_dtypes,
                      const SequenceFlags& sequences, const Captures& captures,
                      size_t scalar_count) const {
  return scope_->import_subgraph(find_attr(name).g(), input_dtypes, sequences, captures,
                                 scalar_count);
}

void ImportNode::expand_function_body() const {
  onnx::FunctionProto function = function_body(schema_->definition, *node_, *this);
  for (const auto& [name, attribute] : schema_->definition.attributes()) {
    if (attribute.default_value.has_name()) {
      *function.add_attribute_proto() = attribute.default_value;
    }
  }
  scope_->import_call(*node_, inputs_, std::move(function));
}

void ImportNode::emit_as(const std::string& op_type, const Values& inputs,
                         const PlainAttributes& attributes) const {
  onnx::NodeProto call;
  call.set_name(std::string(label_of(*node_)));

  onnx::FunctionProto function;
  function.add_opset_import()->set_version(kNewestOpset);

  onnx::NodeProto& step = *function.add_node();
  step.set_name(op_type);
  step.set_op_type(op_type);
  for (int index = 0; index < output_count(); ++index) {
    const std::string name = to_text("result", index);
    call.add_output(node_->output(index));
    function.add_output(name);
    step.add_output(name);
  }
  for (size_t index = 0; index < inputs.size(); ++index) {
    const std::string name = to_text("input", index);
    call.add_input(name);
    function.add_input(name);
    step.add_input(inputs[index] ? name : "");
  }
  for (const auto& [name, value] : attributes) {
    const auto attribute_of = [&]<typename T>(const T& given) {
      using Stored = std::conditional_t<std::is_same_v<T, double>, float, T>;
      return onnx::MakeAttribute(name, static_cast<Stored>(given));
    };
    *step.add_attribute() = std::visit(attribute_of, value);
  }

  scope_->import_call(call, inputs, std::move(function));
}

void ImportNode::pass_through(const std::string& op) const {
  NodeSpec spec{.op = op, .inputs = inputs_, .version = opset()};
  std::forward_list<TenonTensor> tensors;
  for (const AttributeProto& attribute : node_->attribute()) {
    if (attribute.has_t()) {
      tensors.push_front(raw_tensor(scope_->read_tensor(attribute.t(), "")));
      spec.arguments.emplace_back(attribute.name(), tensors.front());
    } else {
      spec.arguments.push_back(plain_argument(attribute));
    }
  }
  emit_all(std::move(spec));
}

const Builder& ImportNode::builder() const { return scope_->builder(); }

const AttributeProto& ImportNode::find_attr(const char* name) const {
  if (const AttributeProto* given = given_attribute(*node_, name)) {
    return *given;
  }

  const auto& declared = schema_->definition.attributes();
  const auto found = declared.find(name);
  return found == declared.end() ? AttributeProto::default_instance() : found->second.default_value;
}

std::string ImportNode::output_name(int index) const {
  return wants_output(index) ? scope_->public_name(node_->output(index)) : "";
}

}  // namespace tenon::onnx_format
