#include "dispatch/trace.hpp"

#include "call/kept_attributes.hpp"
#include "device/runtime_state.hpp"
#include "dispatch/traced_code.hpp"
#include "tensor/lineage.hpp"
#include "tensor/transfer.hpp"

namespace tenon::detail {

int32_t Trace::value_of(TensorState& tensor, const std::string& name) {
  DeviceState& host = Access::state(host_);
  if (tensor.is_symbolic()) {
    if (tensor.extras->trace.get() != this) {
      reject("a symbolic tensor belongs to another GraphBuilder");
    }
    return tensor.extras->trace_value;
  }
  if (tensor.is_shell()) {
    blame_plugin("a value has a shape but no elements: a gradient must declare what it saves");
  }

  const bool is_shared = tensor.is_constant() && tensor.device == &host && tensor.is_dense();
  Tensor constant = is_shared ? share_handle(tensor) : as_constant(copy_on(tensor, host));
  const Tensor source = share_handle(tensor);
  note_read(source);
  derive(std::span(&constant, 1), std::span(&source, 1));
  return draft_.add_constant(std::move(constant), name);
}

Tensor Trace::symbol_for(int32_t value) {
  const TenonTensor type = type_header(inferrer_.fact(value).dtype, TENON_RANK_UNKNOWN, nullptr);
  Tensor symbol = make_shell(Access::state(host_), type);
  TensorState::Extras& extras = state_of(symbol).ensure_extras();
  extras.trace = shared_from_this();
  extras.trace_value = value;
  return symbol;
}

Tensor Trace::add_input(ValueType type) {
  const int32_t value = draft_.add_input(std::move(type));
  const std::vector<ValueType>& inputs = draft_.body().inputs;
  inferrer_.set_input(inputs.size() - 1, inputs.back().dtype, inputs.back().shape);
  return symbol_for(value);
}

Tensor Trace::add_constant(const Tensor& tensor, const std::string& name) {
  return symbol_for(value_of(state_of(tensor), name));
}

void Trace::add(const Call& call, std::span<Tensor> outputs, std::string_view name) {
  if (call.op.plugin.runtime != &Access::state(host_).runtime()) {
    reject("the operator {} belongs to another runtime", call.op.schema.name);
  }

  std::vector<int32_t> inputs;
  for (const TenonTensor* input : call.inputs) {
    inputs.push_back(input == nullptr ? Graph::kAbsent : value_of(state_of(*input)));
  }
  const GraphNode& node = draft_.add_node(call.op, keep_attributes(call.op, call.attributes),
                                          std::move(inputs), outputs.size(), name, nullptr);
  try {
    inferrer_.visit(draft_.body().nodes.size() - 1);
  } catch (...) {
    draft_.remove_last_node();
    inferrer_.shrink();
    throw;
  }

  for (int output = 0; output < node.output_count; ++output) {
    outputs[output] = symbol_for(node.first_output + output);
  }
}

void Trace::add_output(const std::string& name, const Tensor& tensor) {
  const int32_t value = value_of(state_of(tensor));
  draft_.add_output({.name = name, .dtype = dtype_of(state_of(tensor)), .shape = shape_of(value)},
                    value);
}

Graph Trace::finish() const {
  return std::make_shared<TenonGraph>(Access::state(host_).runtime(), draft_.body())->handle();
}

Tensor Trace::type_of(const Tensor& symbolic) {
  const int32_t value = value_of(state_of(symbolic));
  const Tensor& constant = draft_.body().values[value].constant;
  return constant ? constant : make_shell(Access::state(host_), inferrer_.fact(value).header());
}

Tensor Trace::elements_of(const Tensor& symbolic) {
  const int32_t value = value_of(state_of(symbolic));
  const Fact fact = inferrer_.fact(value);
  const Tensor& constant = draft_.body().values[value].constant;
  if (constant || !fact.contents || !std::ranges::all_of(*fact.contents, is_known)) {
    return constant;
  }

  return make_integers(Access::state(host_), static_cast<DType>(fact.dtype), span_of(fact.dims),
                       *fact.contents);
}

Tensor alias_of(TensorState& tensor) {
  return tensor.is_symbolic() ? tensor.extras->trace->add_constant(share_handle(tensor))
                              : make_view(tensor, tensor, 0);
}

}  // namespace tenon::detail
