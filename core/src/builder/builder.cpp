#include "builder/builder.hpp"

#include <vector>

#include "base/strings.hpp"
#include "call/arity.hpp"
#include "call/diagnosis.hpp"
#include "device/runtime_state.hpp"
#include "graph/graph_state.hpp"
#include "tensor/transfer.hpp"

using namespace tenon::detail;

void TenonBuilder::call_graph(const TenonGraph& graph, Handles inputs,
                              std::span<TenonValue> outputs) {
  std::vector<TenonValue> handles(graph.values.size(), 0);
  for (size_t index = 0; index < inputs.size(); ++index) {
    handles[graph.input_values[index]] = inputs[index];
  }
  const auto handle_of = [&](int32_t value) -> TenonValue {
    if (value == tenon::Graph::kAbsent) {
      return 0;
    }
    return handles[value] != 0 ? handles[value]
                               : handles[value] = add_constant(graph.values[value].constant);
  };

  for (const int32_t index : graph.nodes_to_run()) {
    const GraphNode& node = graph.nodes[index];
    SmallVector<TenonValue> operands;
    for (const int32_t value : node.inputs) {
      operands.push_back(handle_of(value));
    }
    add_node({.op = *node.op,
              .attributes = node.attributes->slots(),
              .inputs = span_of(operands),
              .name = node.name,
              .owner = node.attributes},
             std::span(handles).subspan(node.first_output, node.output_count));
  }
  std::ranges::transform(graph.output_values, outputs.begin(), handle_of);
}

TenonValue TenonBuilder::add_sizes(Sizes dims) {
  if (!std::ranges::all_of(dims, is_known)) {
    return 0;
  }
  const int64_t count = std::ssize(dims);
  return add_constant(
      make_integers(context.runtime().host(), tenon::DType::int64, Sizes(&count, 1), dims));
}

std::optional<bool> TenonBuilder::assume_order(TenonDim left, TenonDim right) {
  return is_known(left) && is_known(right) ? std::optional(left < right) : std::nullopt;
}

void TenonBuilder::call_graph_gradient(const TenonGraph& /*graph*/,
                                       const GradientHandles& /*handles*/) {
  blame_plugin("it differentiates a graph, which only a gradient may do");
}

TenonBuilder& TenonBuilder::begin_graph() {
  blame_plugin("it begins a graph, which only a reader or a gradient may do");
}

TenonValue TenonBuilder::add_input(const TenonPort& /*port*/) {
  blame_plugin("it adds an input to a graph that it did not begin");
}

void TenonBuilder::add_output(const TenonPort& /*port*/, TenonValue /*value*/) {
  blame_plugin("it adds an output to a graph that it did not begin");
}

const TenonGraph& TenonBuilder::finish() { blame_plugin("it ends a graph that it did not begin"); }

const TenonTensor& TenonBuilder::require(TenonValue value) {
  const TenonTensor* description = describe(value);
  if (description == nullptr) {
    blame_plugin("plugin '{}' uses a value that is absent, released, or of another builder",
                 context.plugin().info.name);
  }
  return *description;
}

TenonBuildCall TenonBuilder::make_call(const TenonNode& node, std::span<TenonValue> results,
                                       bool executes) {
  return {.struct_size = sizeof(TenonBuildCall),
          .executes = executes ? 1U : 0U,
          .context = &context,
          .builder = this,
          .node = &node,
          .output_gradients = nullptr,
          .wanted = nullptr,
          .results = results.data(),
          .reached = nullptr};
}

namespace tenon::detail {
namespace {

void add_checked_node(TenonBuilder& builder, const TenonNode& node) {
  const Context& context = builder.context;
  const OperatorState& op = context.runtime().require_operator(
      text_or_empty(node.op), node.op_version, context.plugin().manifest.uses);
  const std::string name = text_or_empty(node.name);

  SmallVector<TenonValue> inputs(node.inputs, node.inputs + node.input_count);
  for (const TenonValue input : inputs) {
    if (input != 0) {
      builder.require(input);
    }
  }

  BoundAttributes bound(op);
  AttributeSlots slots;
  try {
    for (int index = 0; index < node.attribute_count; ++index) {
      bound.bind(read_struct(node.attributes[index]));
    }
    slots = bound.finish();
    for (const BoundAttributes::NamedInput& input : bound.named_inputs()) {
      set_named_input(op, inputs, input.slot, builder.add_constant(tensor_for(op, input)));
    }
    complete_inputs(op, inputs);
    count_outputs(op, slots, node.output_count);
  } catch (...) {
    rethrow_at({.op = &op, .node = name});
  }

  builder.add_node({.op = op,
                    .attributes = slots,
                    .inputs = span_of(inputs),
                    .name = name,
                    .output_names = node.output_names},
                   std::span(node.outputs, node.output_count));
  for (const BoundAttributes::NamedInput& input : bound.named_inputs()) {
    builder.release(inputs[input.slot]);
  }
}

void call_checked_graph(TenonBuilder& builder, const TenonGraph& graph, const TenonValue* inputs,
                        TenonValue* outputs) {
  const Handles operands(inputs, graph.inputs.size());
  for (const TenonValue input : operands) {
    builder.require(input);
  }
  builder.call_graph(graph, operands, std::span(outputs, graph.outputs.size()));
}

/// For a function that has no status: a failure is recorded, and the result is zero.
template <typename Query>
auto answer(TenonBuilder* builder, const Query& query) {
  decltype(query()) result{};
  builder->context.serve([&] { result = query(); });
  return result;
}

void connect_graph_functions(TenonHost& host) {
  host.begin_graph = [](TenonBuilder* parent, TenonBuilder** builder) {
    return parent->context.serve([&] { *builder = &parent->begin_graph(); });
  };
  host.add_input = [](TenonBuilder* builder, const TenonPort* port, TenonValue* value) {
    return builder->context.serve([&] { *value = builder->add_input(read_struct(port)); });
  };
  host.add_output = [](TenonBuilder* builder, const TenonPort* port, TenonValue value) {
    return builder->context.serve([&] { builder->add_output(read_struct(port), value); });
  };
  host.end_graph = [](TenonBuilder* builder, const TenonGraph** graph) {
    return builder->context.serve([&] { *graph = &builder->finish(); });
  };
  host.call_graph_gradient = [](TenonBuilder* builder, const TenonGraph* graph,
                                const TenonValue* inputs, const TenonValue* output_gradients,
                                const uint8_t* wanted, TenonValue* input_gradients) {
    const size_t count = graph->inputs.size();
    return builder->context.serve([&] {
      for (const TenonValue input : Handles(inputs, count)) {
        builder->require(input);
      }
      builder->call_graph_gradient(*graph,
                                   {.inputs = {inputs, count},
                                    .output_gradients = {output_gradients, graph->outputs.size()},
                                    .wanted = {wanted, count},
                                    .input_gradients = {input_gradients, count}});
    });
  };
}

void connect_queries(TenonHost& host) {
  host.find_operator = [](TenonBuilder* builder, const char* name, int32_t version) {
    return answer(builder, [&] {
      const auto* op = builder->context.runtime().find_operator(text_or_empty(name), version);
      return op == nullptr ? 0 : op->schema.version;
    });
  };
  host.describe = [](TenonBuilder* builder, TenonValue value) {
    return answer(builder, [&] { return builder->describe(value); });
  };
  host.producer = [](TenonBuilder* builder, TenonValue value) {
    return answer(builder, [&] { return builder->producer(value); });
  };
  host.use_count = [](TenonBuilder* builder, TenonValue value) {
    return answer(builder, [&] { return builder->use_count(value); });
  };
  host.consumer = [](TenonBuilder* builder, TenonValue value, int32_t use) {
    return answer(builder, [&] { return builder->consumer(value, use); });
  };
}

}  // namespace

ValueType declared_type(const TenonPort& port) {
  ValueType type{.name = text_or_empty(port.name), .dtype = static_cast<DType>(port.dtype)};
  if (port.kind != TENON_KIND_TENSOR ||
      (port.dtype != TENON_DTYPE_UNKNOWN && !is_dtype(port.dtype))) {
    raise(ErrorCode::unsupported, "unsupported type of value for {}", quote(type.name));
  }
  if (port.rank < 0) {
    return type;
  }

  check_rank(port.rank);
  std::vector<Size> sizes;
  for (int axis = 0; axis < port.rank; ++axis) {
    const TenonDim dim = port.shape[axis];
    if (is_known(dim) && dim < 0) {
      reject("{} is declared with the negative size {}", quote(type.name), dim);
    }
    const char* name = port.size_names == nullptr ? nullptr : port.size_names[axis];
    sizes.push_back(is_known(dim) && name == nullptr ? Size(dim) : Size(text_or_empty(name)));
  }
  type.shape = std::move(sizes);
  return type;
}

TenonNode show_node(const OperatorState& op, AttributeSlots attributes, Handles inputs,
                    std::span<TenonValue> outputs) {
  return {.struct_size = sizeof(TenonNode),
          .op_version = op.schema.version,
          .op = op.schema.name.c_str(),
          .name = "",
          .attribute_count = static_cast<int32_t>(attributes.size()),
          .input_count = static_cast<int32_t>(inputs.size()),
          .output_count = static_cast<int32_t>(outputs.size()),
          .reserved = 0,
          .attributes = attributes.data(),
          .inputs = inputs.data(),
          .outputs = outputs.data(),
          .output_names = nullptr};
}

void connect_builder_functions(TenonHost& host) {
  connect_queries(host);
  connect_graph_functions(host);
  host.add_node = [](TenonBuilder* builder, const TenonNode* node) {
    return builder->context.serve([&] { add_checked_node(*builder, read_struct(node)); });
  };
  host.add_constant = [](TenonBuilder* builder, const TenonTensor* tensor, TenonValue* value) {
    return builder->context.serve([&] {
      *value = builder->add_constant(copy_foreign(builder->context.runtime().host(), *tensor));
    });
  };
  host.add_sizes = [](TenonBuilder* builder, const TenonDim* dims, int32_t count,
                      TenonValue* value) {
    return builder->context.serve([&] {
      check_rank(count);
      *value = builder->add_sizes(Sizes(dims, std::max(count, 0)));
      return *value != 0;
    });
  };
  host.assume_order = [](TenonBuilder* builder, TenonDim left, TenonDim right, uint32_t* is_less) {
    return builder->context.serve([&] {
      const std::optional<bool> order = builder->assume_order(left, right);
      *is_less = order.value_or(false) ? 1 : 0;
      return order.has_value();
    });
  };
  host.read_value = [](TenonBuilder* builder, TenonValue value, const TenonTensor** tensor) {
    return builder->context.serve([&] {
      builder->require(value);
      *tensor = builder->read(value);
      return *tensor != nullptr;
    });
  };
  host.call_graph = [](TenonBuilder* builder, const TenonGraph* graph, const TenonValue* inputs,
                       TenonValue* outputs) {
    return builder->context.serve([&] { call_checked_graph(*builder, *graph, inputs, outputs); });
  };
  host.release_value = [](TenonBuilder* builder, TenonValue value) {
    builder->context.serve([&] { builder->release(value); });
  };
}

}  // namespace tenon::detail
