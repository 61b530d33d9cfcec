#include "writer/model.hpp"

#include <onnx/onnx_pb.h>

#include <climits>
#include <set>
#include <span>
#include <unordered_map>

#include "reader/tensors.hpp"
#include "writer/dtypes.hpp"
#include "writer/export_node.hpp"

namespace tenon::onnx_format {
namespace {

constexpr int kWrittenOpset = 20;
constexpr int kWrittenIrVersion = 9;

const Exporters& exporters() {
  static const Exporters all = [] {
    Exporters made;
    add_arithmetic_exporters(made);
    add_control_exporters(made);
    add_convention_exporters(made);
    add_indexing_exporters(made);
    add_layout_exporters(made);
    add_network_exporters(made);
    add_recurrence_exporters(made);
    return made;
  }();
  return all;
}

void write_tensor(const TensorView& tensor, onnx::TensorProto& proto) {
  proto.set_data_type(dtype_to_onnx(tensor.dtype()));
  proto.mutable_dims()->Add(tensor.shape().begin(), tensor.shape().end());
  proto.mutable_raw_data()->append(tensor.data<char>(), tensor.data<char>() + tensor.bytes());
}

/// A name for a size holds in the whole file, so a body, whose sizes may vary, gives none.
void write_port(const Port& port, const Name& name, bool is_of_body, onnx::ValueInfoProto& info) {
  require(port.dtype != DType::unknown, "ONNX needs the dtype of '", port.name, "'");
  info.set_name(name);
  onnx::TypeProto::Tensor& type = *info.mutable_type()->mutable_tensor_type();
  type.set_elem_type(dtype_to_onnx(port.dtype));
  if (!port.shape) {
    return;
  }

  onnx::TensorShapeProto& shape = *type.mutable_shape();
  for (int64_t axis = 0; axis < port.shape->rank(); ++axis) {
    onnx::TensorShapeProto::Dimension& written = *shape.add_dim();
    if (const Dim size = (*port.shape)[axis]; size.is_known()) {
      written.set_dim_value(size.value());
    } else if (!is_of_body) {
      written.set_dim_param(port.size_names[axis]);
    }
  }
}

/// ONNX Runtime must be told that a loop's step number and condition are scalars.
void declare_controls(onnx::GraphProto& body) {
  for (const int input : {0, 1}) {
    body.mutable_input(input)->mutable_type()->mutable_tensor_type()->mutable_shape();
  }
}

/// What all the graphs of one file share.
struct ModelWriter {
  WriteGraphContext& ctx;
  std::unordered_map<Name, int> name_counts = {};
  std::unordered_map<Name, DType> dtypes = {};
  std::map<std::string, int> domains = {{"", kWrittenOpset}};
  std::set<std::string_view> missing = {};

  Name fresh_name(const std::string& wanted) {
    Name name = wanted;
    while (!name_counts.emplace(name, 0).second) {
      name = to_text(wanted, "_", ++name_counts[wanted]);
    }
    return name;
  }

  Name fresh_value(const std::string& wanted, DType dtype) {
    const Name name = fresh_name(wanted);
    dtypes[name] = dtype;
    return name;
  }
};

class GraphWriter {
 public:
  GraphWriter(ModelWriter& model, Subgraph graph, onnx::GraphProto& proto)
      : model(model), proto(proto), view_(model.ctx.show(graph)) {}

  /// For its last inputs a body uses the `captures` of the graph around it.
  void write(const NameList* captures);

  Name name_of(Value value, const std::string& wanted) {
    const auto [entry, is_new] = names_.try_emplace(value.raw());
    if (is_new) {
      entry->second = value.is_constant() ? add_constant(value.read(), wanted)
                                          : model.fresh_value(wanted, value.dtype());
    }
    return entry->second;
  }

  Name add_constant(const TensorView& tensor, const std::string& wanted) {
    onnx::TensorProto& initializer = *proto.add_initializer();
    initializer.set_name(model.fresh_value(wanted, tensor.dtype()));
    write_tensor(tensor, initializer);
    return initializer.name();
  }

  [[nodiscard]] const GraphView& view() const { return view_; }

  ModelWriter& model;
  onnx::GraphProto& proto;

 private:
  void write_node(const Node& node, const std::string& name);

  GraphView view_;
  std::unordered_map<TenonValue, Name> names_;
};

class NodeWriter final : public ExportNode {
 public:
  NodeWriter(GraphWriter& graph, const Node& node, const std::string& name)
      : ExportNode(node), graph_(graph), name_(name) {}

  Name in(int index) override {
    return input(index) ? graph_.name_of(input(index), to_text(name_, ".", index)) : Name();
  }

  Name constant(const TensorView& tensor) override {
    return graph_.add_constant(tensor, name_ + ".constant");
  }

  Name emit(const std::string& type, const NameList& inputs, const Arguments& arguments) override {
    const DType dtype = result_dtype(type, inputs, arguments);
    const Name result = graph_.model.fresh_value(name_ + "/" + type, dtype);
    add_carried(type, inputs, arguments, {result});
    return result;
  }

  void finish(const std::string& type, const NameList& inputs,
              const Arguments& arguments) override {
    add_carried(type, inputs, arguments, output_names());
  }

  void finish_with_bodies(const std::string& type, const NameList& inputs,
                          const Arguments& arguments, const NameList& captures) override {
    onnx::NodeProto& node = add(type, inputs, arguments, &captures);
    if (type == "Loop") {
      declare_controls(*node.mutable_attribute(0)->mutable_g());
    }
    for (const Name& name : output_names()) {
      node.add_output(name);
    }
  }

  NameList emit_all(const std::string& type, const NameList& inputs, const Arguments& arguments,
                    const std::map<std::string, NameList>& lists) override {
    onnx::NodeProto& node = add(type, inputs, arguments, nullptr);
    for (const auto& [name, strings] : lists) {
      onnx::AttributeProto& attribute = *node.add_attribute();
      attribute.set_name(name);
      attribute.set_type(onnx::AttributeProto::STRINGS);
      attribute.mutable_strings()->Add(strings.begin(), strings.end());
    }
    while (node.output_size() < output_count()) {
      node.add_output(graph_.model.fresh_value(name_ + "/" + type, operand_dtype(type, inputs)));
    }
    return {node.output().begin(), node.output().end()};
  }

  void finish_output(int index, const Name& value) override {
    add("Cast", {value}, {{"to", output(index).dtype()}}, nullptr)
        .add_output(output_names()[index]);
  }

 private:
  NameList output_names() {
    NameList names(output_count());
    for (int index = 0; index < output_count(); ++index) {
      names[index] = graph_.name_of(output(index), name_ + "_output");
    }
    return names;
  }

  [[nodiscard]] DType operand_dtype(std::string_view type, const NameList& inputs) const {
    const bool has_operand = !inputs.empty() && !inputs[first_operand(type)].empty();
    return has_operand ? graph_.model.dtypes.at(inputs[first_operand(type)]) : DType::unknown;
  }

  [[nodiscard]] DType result_dtype(std::string_view type, const NameList& inputs,
                                   const Arguments& arguments) const {
    return type == "Cast" ? static_cast<DType>(arguments.front().raw().integer)
                          : fixed_result_dtype(type).value_or(operand_dtype(type, inputs));
  }

  /// Adds a node, between casts if its operator does not take the dtype of its operands.
  void add_carried(const std::string& type, NameList inputs, const Arguments& arguments,
                   NameList outputs) {
    const DType dtype = operand_dtype(type, inputs);
    const DType carrier = carrier_dtype(type, dtype);
    const NameList results = outputs;
    if (carrier != dtype) {
      for (Name& name : std::span(inputs).subspan(first_operand(type))) {
        if (!name.empty() && graph_.model.dtypes.at(name) == dtype) {
          name = emit("Cast", {name}, {{"to", carrier}});
        }
      }
      if (!fixed_result_dtype(type)) {
        outputs.front() = graph_.model.fresh_value(name_ + "/" + type, carrier);
      }
    }

    add(type, inputs, arguments, nullptr).mutable_output()->Add(outputs.begin(), outputs.end());
    if (outputs != results) {
      add("Cast", {outputs.front()}, {{"to", dtype}}, nullptr).add_output(results.front());
    }
  }

  /// A type such as "acme.Foo" has a domain.
  onnx::NodeProto& add(const std::string& type, NameList inputs, const Arguments& arguments,
                       const NameList* captures) {
    onnx::NodeProto& node = *graph_.proto.add_node();
    const size_t dot = type.rfind('.');
    node.set_name(graph_.model.fresh_name(name_));
    node.set_op_type(type.substr(dot + 1));
    if (dot != std::string::npos) {
      node.set_domain(type.substr(0, dot));
      graph_.model.domains[node.domain()] =
          std::max(graph_.model.domains[node.domain()], version());
    }

    while (!inputs.empty() && inputs.back().empty()) {
      inputs.pop_back();
    }
    node.mutable_input()->Add(inputs.begin(), inputs.end());
    for (const Argument& argument : arguments) {
      write_attribute(argument.raw(), captures, *node.add_attribute());
    }
    return node;
  }

  void write_attribute(const TenonAttribute& raw, const NameList* captures,
                       onnx::AttributeProto& proto) {
    using Proto = onnx::AttributeProto;
    const TenonAttribute* slot = &raw;
    const Attributes one(&slot, 1);
    proto.set_name(raw.name);
    switch (raw.kind) {
      case TENON_ATTRIBUTE_FLOAT:
        proto.set_type(Proto::FLOAT);
        return proto.set_f(one.attr<float>(0));
      case TENON_ATTRIBUTE_STRING:
        proto.set_type(Proto::STRING);
        return proto.set_s(std::string(one.attr<std::string_view>(0)));
      case TENON_ATTRIBUTE_INTS:
        proto.set_type(Proto::INTS);
        return proto.mutable_ints()->Add(one.attr<Ints>(0).begin(), one.attr<Ints>(0).end());
      case TENON_ATTRIBUTE_SIZES:
        proto.set_type(Proto::INTS);
        for (const Dim size : one.attr<Shape>(0)) {
          proto.add_ints(size.value());
        }
        return;
      case TENON_ATTRIBUTE_FLOATS:
        proto.set_type(Proto::FLOATS);
        for (const double number : one.attr<Floats>(0)) {
          proto.add_floats(static_cast<float>(number));
        }
        return;
      case TENON_ATTRIBUTE_TENSOR:
        proto.set_type(Proto::TENSOR);
        return write_tensor(one.attr<TensorView>(0), *proto.mutable_t());
      case TENON_ATTRIBUTE_GRAPH:
        proto.set_type(Proto::GRAPH);
        proto.mutable_g()->set_name(raw.name);
        return GraphWriter(graph_.model, one.attr<Subgraph>(0), *proto.mutable_g()).write(captures);
      default:
        proto.set_type(Proto::INT);
        proto.set_i(raw.kind == TENON_ATTRIBUTE_DTYPE ? int64_t{dtype_to_onnx(one.attr<DType>(0))}
                                                      : raw.integer);
    }
  }

  GraphWriter& graph_;
  const std::string& name_;
};

void GraphWriter::write_node(const Node& node, const std::string& name) {
  NodeWriter writer(*this, node, name);
  try {
    if (const auto rule = exporters().find(node.op()); rule != exporters().end()) {
      rule->second(writer);
    } else if (writes_operator(node.op())) {
      writer.finish(std::string(node.op()), writer.all_in(), node.arguments());
    } else {
      model.missing.insert(node.op());
    }
  } catch (const Failure& failure) {
    if (failure.status() != TENON_DECLINED) {
      throw;
    }
    model.missing.insert(node.op());
  }
}

void GraphWriter::write(const NameList* captures) {
  const bool is_body = captures != nullptr;
  const size_t own_inputs = view_.inputs.size() - (is_body ? captures->size() : 0);
  for (size_t index = 0; index < view_.inputs.size(); ++index) {
    const auto& [port, value] = view_.inputs[index];
    if (index < own_inputs) {
      write_port(port, name_of(value, port.name), is_body, *proto.add_input());
    } else {
      names_[value.raw()] = captures->at(index - own_inputs);
    }
  }

  // An output gives its name to the value, unless that is an input, a constant or another output.
  std::vector<std::pair<Value, Name>> copies;
  for (const auto& [port, value] : view_.outputs) {
    const bool is_input_itself =
        !is_body && names_.contains(value.raw()) && names_[value.raw()] == port.name;
    const Name name = is_input_itself ? port.name : model.fresh_value(port.name, value.dtype());
    if (!is_input_itself && (value.is_constant() || !names_.emplace(value.raw(), name).second)) {
      copies.emplace_back(value, name);
    }
    write_port(port, name, is_body, *proto.add_output());
  }

  for (size_t index = 0; index < view_.nodes.size(); ++index) {
    write_node(view_.nodes[index], view_.names[index]);
  }
  for (const auto& [value, name] : copies) {
    onnx::NodeProto& copy = *proto.add_node();
    copy.set_op_type("Identity");
    copy.add_input(name_of(value, name));
    copy.add_output(name);
  }
}

/// Operators may be missing for want of ranks and sizes, so the error says which inputs lack them.
void check_complete(const ModelWriter& model, const GraphView& view) {
  std::string open;
  for (const auto& [port, value] : view.inputs) {
    if (!port.shape) {
      open += to_text(open.empty() ? "" : ", ", "'", port.name, "'");
    }
  }
  const std::string remedy = "; `opctl convert --shape` or Graph::narrow gives shapes";
  if (!model.missing.empty()) {
    unsupported("unsupported in ONNX, or not without more of the inputs' shapes: ",
                tuple_text(model.missing),
                open.empty() ? "" : "\nno rank is known for " + open + remedy);
  }
  if (!open.empty()) {
    model.ctx.log(LogLevel::warning, "ONNX's checker will ask for the rank of " + open + remedy);
  }
}

}  // namespace

bool writes_operator(std::string_view op) {
  const bool is_legacy = op.starts_with("onnx.") || op.starts_with("mxnet.");
  return exporters().contains(op) || (op.find('.') != std::string_view::npos && !is_legacy);
}

void write_binary_model(WriteGraphContext& ctx) {
  onnx::ModelProto proto;
  proto.set_ir_version(kWrittenIrVersion);
  proto.set_producer_name("Tenon");
  proto.mutable_graph()->set_name("main");

  ModelWriter model{.ctx = ctx};
  GraphWriter graph(model, ctx.graph(), *proto.mutable_graph());
  graph.write(nullptr);
  check_complete(model, graph.view());

  for (const auto& [domain, version] : model.domains) {
    onnx::OperatorSetIdProto& opset = *proto.add_opset_import();
    opset.set_domain(domain);
    opset.set_version(version);
  }
  if (proto.ByteSizeLong() > INT_MAX) {
    unsupported("unsupported in ONNX: a model of ", proto.ByteSizeLong(),
                " bytes; the limit of one file is ", INT_MAX);
  }
  const std::string bytes = proto.SerializeAsString();
  ctx.sink().append(bytes.data(), bytes.size());
}

}  // namespace tenon::onnx_format
