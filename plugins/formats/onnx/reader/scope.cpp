#include "reader/scope.hpp"

#include <onnx/common/visitor.h>
#include <onnx/shape_inference/attribute_binder.h>

#include <unordered_set>
#include <utility>

#include "reader/dependencies.hpp"
#include "reader/limits.hpp"

namespace tenon::onnx_format {
namespace {

/// Names the second tensor of a sequence that enters or leaves a subgraph.
constexpr const char* kShapesSuffix = "/shapes";

/// A failure that names its node already, so that enclosing nodes leave it alone.
class NodeFailure : public Failure {
 public:
  NodeFailure(const Failure& failure, const std::string& node)
      : Failure(failure.status(), failure.status() == TENON_UNSUPPORTED
                                      ? to_text(failure.what(), ", in ", node)
                                      : to_text(node, ": ", failure.what())) {}
};

void bind_attributes(const onnx::NodeProto& call, onnx::FunctionProto& function) {
  onnx::internal::AttributeMap attributes;
  for (const std::string& name : function.attribute()) {
    attributes[name] = nullptr;
  }
  for (const onnx::AttributeProto& fallback : function.attribute_proto()) {
    attributes[fallback.name()] = &fallback;
  }

  for (const onnx::AttributeProto& given : call.attribute()) {
    require(attributes.contains(given.name()), "it has no attribute '", given.name(), "'");
    attributes[given.name()] = &given;
  }
  std::erase_if(attributes, [](const auto& entry) { return entry.second == nullptr; });

  onnx::internal::AttributeBinder binder(attributes);
  for (onnx::NodeProto& node : *function.mutable_node()) {
    binder.VisitNode(&node);
  }
}

/// The inputs that a subgraph's node feeds. Up to IR 3, its initializers are listed too.
std::vector<const onnx::ValueInfoProto*> fed_inputs(const onnx::GraphProto& graph, size_t count) {
  std::unordered_set<std::string_view> initialized;
  if (std::cmp_greater(graph.input_size(), count)) {
    for (const onnx::TensorProto& initializer : graph.initializer()) {
      initialized.insert(initializer.name());
    }
  }

  std::vector<const onnx::ValueInfoProto*> fed;
  for (const onnx::ValueInfoProto& input : graph.input()) {
    if (!initialized.contains(input.name())) {
      fed.push_back(&input);
    }
  }
  require(fed.size() == count, "subgraph '", graph.name(), "' must take ", count, " inputs, not ",
          fed.size());
  return fed;
}

/// The maps of a ZipMap are given as the tensor that it took.
Port output_port_of(const onnx::ValueInfoProto& output) {
  const bool is_zipped = output.type().sequence_type().elem_type().has_map_type();
  return is_zipped ? Port{.name = output.name(), .dtype = DType::float32} : port_of(output);
}

/// A scalar in the rank that a graph declares for it.
Value in_declared_rank(const Builder& builder, Value scalar, const onnx::ValueInfoProto& declared) {
  const Extents ones = Shape::filled(declared.type().tensor_type().shape().dim_size(), 1).extents();
  return ones.empty() ? scalar : builder.call("reshape", {scalar, builder.integers(ones)});
}

/// Any other operator would treat them as the bytes that they are widened to.
bool takes_narrow_integers(const onnx::NodeProto& node) {
  const std::string& type = node.op_type();
  return type == "Cast" || type == "DequantizeLinear" || type == "GatherBlockQuantized" ||
         type == "QuantizeLinear";
}

}  // namespace

void import_model(ReadContext& ctx, const onnx::ModelProto& model, RawRegions raw_regions) {
  require(model.has_graph(), "not an ONNX model: it holds no graph");
  require(model.opset_import_size() > 0, "the model imports no opset, or is cut short");
  require(!ctx.parameters(), "an ONNX model has its own weights, and takes no file of parameters");

  const Opsets opsets(model.opset_import());
  ModelImport shared{.ctx = ctx,
                     .catalog = Catalog(ctx, model),
                     .tensors = TensorReader(ctx, std::move(raw_regions))};
  shared.catalog.require_supported(model.graph().node(), opsets);
  Scope(shared, ctx, opsets, 0).import_main_graph(model.graph());
}

Scope::Scope(ModelImport& model, const ImportBuilder& builder, const Opsets& opsets, int depth)
    : model_(&model), builder_(builder), opsets_(&opsets), depth_(depth) {
  check_nesting(depth);
}

void Scope::import_main_graph(const onnx::GraphProto& graph) {
  import_initializers(graph);

  // An initializer that is listed among the inputs is that input's value, unless a caller gives
  // one.
  for (const onnx::ValueInfoProto& input : graph.input()) {
    if (unreadable_.contains(input.name())) {
      continue;
    }
    const Port port = port_of(input);
    const auto initializer = values_.find(input.name());
    if (initializer != values_.end() && initializer->second.is_constant()) {
      initializer->second = builder_.add_optional_input(port, initializer->second);
    } else {
      require(port.dtype != DType::unknown, "input '", port.name, "' has no element type");
      define(port.name, builder_.add_input(port));
    }
  }

  import_nodes(graph.node());
  for (const onnx::ValueInfoProto& output : graph.output()) {
    builder_.add_output(output_port_of(output), lookup_output(output.name()));
  }
}

Body Scope::import_subgraph(const onnx::GraphProto& graph, const std::vector<DType>& input_dtypes,
                            const SequenceFlags& sequences, const Captures& captures,
                            size_t scalar_count) const {
  const auto inputs = fed_inputs(graph, input_dtypes.size());
  Scope inner(*model_, builder_.begin_graph(), *opsets_, depth_ + 1);
  for (size_t index = 0; index < inputs.size(); ++index) {
    const onnx::ValueInfoProto& input = *inputs[index];
    if (sequences[index]) {
      inner.define(input.name(), inner.add_sequence_input(input.name(), input_dtypes[index]));
      continue;
    }

    const Value fed =
        inner.builder_.add_input({.name = input.name(), .dtype = input_dtypes[index]});
    inner.define(input.name(),
                 index < scalar_count ? in_declared_rank(inner.builder_, fed, input) : fed);
  }
  inner.add_captured_inputs(captures);

  inner.import_initializers(graph);
  inner.import_nodes(graph.node());
  SequenceFlags gives_sequences;
  for (const onnx::ValueInfoProto& output : graph.output()) {
    gives_sequences.push_back(inner.add_subgraph_output(output));
  }
  return {.graph = inner.builder_.end_graph(), .sequences = std::move(gives_sequences)};
}

PackedItems Scope::add_sequence_input(const std::string& name, DType dtype) const {
  return {.elements = builder_.add_input({.name = name, .dtype = dtype}),
          .shapes = builder_.add_input({.name = name + kShapesSuffix, .dtype = DType::int64})};
}

void Scope::add_captured_inputs(const Captures& captures) {
  size_t place = 0;
  for (size_t index = 0; index < captures.names.size(); ++index) {
    const Port port{.name = captures.names[index], .dtype = captures.values[place].dtype()};
    if (captures.sequences[index]) {
      captured_sequences_.emplace(port.name, add_sequence_input(port.name, port.dtype));
    } else {
      captured_[port.name] = builder_.add_input(port);
    }
    place += captures.sequences[index] ? 2 : 1;
  }
}

bool Scope::add_subgraph_output(const onnx::ValueInfoProto& output) const {
  const Sequence* sequence = find_sequence(output.name());
  if (sequence == nullptr) {
    builder_.add_output({.name = output.name(), .dtype = port_of(output).dtype},
                        lookup_output(output.name()));
    return false;
  }

  const PackedItems items = packed(builder_, *sequence);
  builder_.add_output({.name = output.name()}, items.elements);
  builder_.add_output({.name = output.name() + kShapesSuffix}, items.shapes);
  return true;
}

void Scope::import_call(const onnx::NodeProto& call, const Values& inputs,
                        onnx::FunctionProto function) {
  require(
      call.input_size() <= function.input_size() && call.output_size() <= function.output_size(),
      "the function has ", function.input_size(), " inputs and ", function.output_size(),
      " outputs, but the node has ", call.input_size(), " and ", call.output_size());
  bind_attributes(call, function);

  const Opsets opsets(function.opset_import());
  Scope body(*model_, builder_, opsets, depth_ + 1);
  body.prefix_ = public_name(label_of(call)) + "/";
  for (int index = 0; index < function.input_size(); ++index) {
    const bool is_given = index < call.input_size();
    body.adopt(function.input(index), is_given ? inputs[index] : Value(),
               is_given && !inputs[index] ? find_sequence(call.input(index)) : nullptr);
  }
  for (int index = 0; index < call.output_size(); ++index) {
    body.output_names_[function.output(index)] = public_name(call.output(index));
  }

  body.import_nodes(function.node());
  for (int index = 0; index < call.output_size(); ++index) {
    if (!call.output(index).empty()) {
      const std::string& name = function.output(index);
      const Sequence* sequence = body.find_sequence(name);
      adopt(call.output(index), sequence == nullptr ? body.lookup_output(name) : Value(), sequence);
    }
  }
}

Value Scope::lookup(const std::string& name) const {
  if (const auto found = unreadable_.find(name); found != unreadable_.end()) {
    unsupported(found->second, " of initializer '", name, "'");
  }
  if (find_sequence(name) != nullptr) {
    unsupported("unsupported sequence '", name, "' in the place of a tensor");
  }
  for (const auto* known : {&values_, &captured_}) {
    if (const auto found = known->find(name); found != known->end()) {
      return found->second;
    }
  }
  require(name.empty(), "'", name, "' is used, but no input, initializer or node defines it");
  return {};
}

const NarrowTensor* Scope::find_narrow(const std::string& name) const {
  const auto found = narrow_.find(name);
  return found == narrow_.end() ? nullptr : &found->second;
}

void Scope::define(const std::string& name, Value value) {
  require(name.empty() || (!sequences_.contains(name) && values_.emplace(name, value).second), "'",
          name, "' is defined twice");
}

const Sequence* Scope::find_sequence(const std::string& name) const {
  if (const auto own = sequences_.find(name); own != sequences_.end()) {
    return &own->second;
  }
  const auto captured = captured_sequences_.find(name);
  return captured == captured_sequences_.end() || values_.contains(name) ? nullptr
                                                                         : &captured->second;
}

void Scope::define(const std::string& name, Sequence sequence) {
  require(name.empty() ||
              (!values_.contains(name) && sequences_.emplace(name, std::move(sequence)).second),
          "'", name, "' is defined twice");
}

void Scope::adopt(const std::string& name, Value value, const Sequence* sequence) {
  if (sequence != nullptr) {
    define(name, *sequence);
  } else {
    define(name, value);
  }
}

std::string Scope::public_name(std::string_view name) const {
  const auto output = output_names_.find(name);
  return output != output_names_.end() ? output->second
         : name.empty()                ? std::string()
                                       : to_text(prefix_, name);
}

void Scope::import_initializers(const onnx::GraphProto& graph) {
  for (const onnx::SparseTensorProto& sparse : graph.sparse_initializer()) {
    unreadable_[sparse.values().name()] = "unsupported sparse tensor";
  }
  for (const onnx::TensorProto& initializer : graph.initializer()) {
    model_->ctx.check_cancelled();
    try {
      define(initializer.name(), read_tensor(initializer, initializer.name()));
    } catch (const Failure& failure) {
      if (failure.status() != TENON_UNSUPPORTED) {
        throw;
      }
      unreadable_[initializer.name()] = failure.what();
    }
    if (const std::optional<NarrowType> type = NarrowType::of(initializer.data_type())) {
      narrow_.emplace(initializer.name(),
                      model_->tensors.read_narrow(builder_, initializer, *type));
    }
  }
}

void Scope::import_nodes(const Nodes& nodes) {
  model_->node_count += nodes.size();
  check_node_count(model_->node_count);

  for (const onnx::NodeProto* node : sort_nodes(nodes)) {
    model_->ctx.check_cancelled();
    try {
      import_node(*node);
    } catch (const NodeFailure&) {
      throw;
    } catch (const Failure& failure) {
      throw NodeFailure(
          failure, to_text("node '", public_name(label_of(*node)), "' (", node->op_type(), ")"));
    }
  }
}

void Scope::import_node(const onnx::NodeProto& node) {
  const Meaning meaning = model_->catalog.find(node, *opsets_);
  Values inputs;
  SequenceFlags sequences;
  for (const std::string& name : node.input()) {
    sequences.push_back(meaning.plugin_op.empty() && find_sequence(name) != nullptr);
    if (sequences.back()) {
      inputs.emplace_back();
      continue;
    }
    const NarrowTensor* narrow = takes_narrow_integers(node) ? find_narrow(name) : nullptr;
    inputs.push_back(narrow != nullptr ? narrow->values : lookup(name));
  }

  if (meaning.function != nullptr) {
    import_call(node, inputs, *meaning.function);
  } else if (meaning.importer != nullptr) {
    meaning.schema->check(node, inputs, sequences);
    (*meaning.importer)(ImportNode(*this, node, meaning.schema, std::move(inputs)));
  } else if (meaning) {
    ImportNode(*this, node, nullptr, std::move(inputs)).pass_through(meaning.plugin_op);
  } else {
    unsupported("unsupported operator ", node.op_type());
  }

  for (int index = 0; index < node.output_size(); ++index) {
    const std::string& name = node.output(index);
    if (!name.empty() && !values_.contains(name) && !sequences_.contains(name)) {
      unsupported("unsupported output ", index);
    }
  }
}

Value Scope::lookup_output(const std::string& name) const {
  const Value value = lookup(name);
  require(static_cast<bool>(value), "output '", name, "' has no value");
  return value;
}

}  // namespace tenon::onnx_format
