#include "dispatch/tensor_builder.hpp"

#include "builder/nesting.hpp"
#include "call/abstract_call.hpp"
#include "device/runtime_state.hpp"
#include "dispatch/invoke.hpp"
#include "dispatch/trace.hpp"
#include "infer/subgraph.hpp"
#include "tensor/transfer.hpp"
#include "tensor/weight.hpp"

namespace tenon::detail {
namespace {

void infer_real_outputs(const Call& call, std::span<Tensor> outputs) {
  AbstractCall inferred(call.op, call.attributes, call.inputs, outputs.size());
  inferred.infer_dtypes();

  std::vector<Tensor> readable;
  for (size_t index = 0; index < call.inputs.size(); ++index) {
    if (call.inputs[index] != nullptr && call.op.input_slot(index).contents) {
      readable.push_back(on_host(state_of(*call.inputs[index])));
      inferred.contents.read(index, state_of(readable.back()), true);
    }
  }
  inferred.infer_shapes();

  for (size_t index = 0; index < outputs.size(); ++index) {
    outputs[index] = make_shell(device_for(call), inferred.output(index));
  }
}

}  // namespace

TensorBuilder::TensorBuilder(Context& context, const Setting& setting, Reporting reporting,
                             Trace* trace)
    : TenonBuilder(context), setting_(setting), reporting_(reporting), trace_(trace) {
  if (trace != nullptr) {
    scope_.emplace(trace->dims());
  }
}

TenonValue TensorBuilder::add(Tensor tensor) {
  if (!tensor) {
    return 0;
  }
  if (released_.empty()) {
    entries_.push_back({.tensor = std::move(tensor)});
    return entries_.size();
  }

  const TenonValue value = released_.back();
  released_.pop_back();
  entries_[value - 1].tensor = std::move(tensor);
  return value;
}

Tensor TensorBuilder::tensor(TenonValue value) {
  if (value == 0) {
    return {};
  }
  require(value);
  return entries_[value - 1].tensor;
}

void TensorBuilder::add_node(const NodeRequest& node, std::span<TenonValue> outputs) {
  SmallVector<const TenonTensor*> inputs;
  for (const TenonValue input : node.inputs) {
    inputs.push_back(input == 0 ? nullptr : Access::state(entries_[input - 1].tensor));
  }

  const Call call{
      .op = node.op, .attributes = node.attributes, .inputs = span_of(inputs), .setting = setting_};
  SmallVector<Tensor, 2> results(outputs.size());
  (reporting_ == Reporting::as_host ? invoke : dispatch_inner)(call, span_of(results));
  for (size_t index = 0; index < outputs.size(); ++index) {
    outputs[index] = add(std::move(results[index]));
  }
}

TenonValue TensorBuilder::add_constant(Tensor tensor) { return add(with_elements(tensor)); }

const TenonTensor* TensorBuilder::describe(TenonValue value) {
  if (value == 0 || value > entries_.size() || !entries_[value - 1].tensor) {
    return nullptr;
  }

  Entry& entry = entries_[value - 1];
  if (state_of(entry.tensor).is_symbolic() && !entry.type) {
    entry.type = trace_->type_of(entry.tensor);
  }
  return Access::state(entry.type ? entry.type : entry.tensor);
}

const TenonTensor* TensorBuilder::read(TenonValue value) {
  Entry& entry = entries_[value - 1];
  TensorState& state = state_of(entry.tensor);
  if (!entry.readable && state.is_symbolic()) {
    entry.readable = trace_->elements_of(entry.tensor);
  } else if (!entry.readable && (!state.is_shell() || state.is_stand_in())) {
    entry.readable = on_host(state_of(with_elements(entry.tensor)));
  } else if (!entry.readable) {
    blame_plugin("it reads a value that has no elements: a gradient must declare what it saves");
  }
  return Access::state(entry.readable);
}

void TensorBuilder::call_graph(const TenonGraph& graph, Handles inputs,
                               std::span<TenonValue> outputs) {
  if (reporting_ == Reporting::as_host) {
    TenonBuilder::call_graph(graph, inputs, outputs);
    for (TenonValue& output : outputs) {
      output = add(tensor(output));
    }
    return;
  }

  std::vector<Tensor> arguments;
  for (const TenonValue input : inputs) {
    arguments.push_back(tensor(input));
  }
  const Cancellation cancellation =
      setting_.cancellation != nullptr ? *setting_.cancellation : Cancellation();
  cancellation.check();

  std::vector<Tensor> results = setting_.subgraphs != nullptr
                                    ? setting_.subgraphs->run(graph, arguments, cancellation)
                                    : run_eagerly(graph, arguments);
  for (size_t index = 0; index < outputs.size(); ++index) {
    outputs[index] = add(std::move(results[index]));
  }
}

std::vector<Tensor> TensorBuilder::run_eagerly(const TenonGraph& graph,
                                               std::span<const Tensor> inputs) {
  // The inner values end with a builder of their own, so a long loop needs no more memory.
  TensorBuilder inner(context, setting_, reporting_, nullptr);
  SmallVector<TenonValue> arguments;
  SmallVector<const TenonTensor*> types;
  for (const Tensor& input : inputs) {
    arguments.push_back(inner.add(input));
    types.push_back(&state_of(input));
  }
  check_subgraph(graph, span_of(types));

  SmallVector<TenonValue> outputs(graph.outputs.size());
  inner.TenonBuilder::call_graph(graph, span_of(arguments), span_of(outputs));

  std::vector<Tensor> results;
  for (const TenonValue output : outputs) {
    TensorState& result = state_of(inner.tensor(output));
    results.push_back(copy_on(result, *result.device));
  }
  return results;
}

void TensorBuilder::release(TenonValue value) {
  if (describe(value) != nullptr) {
    entries_[value - 1] = {};
    released_.push_back(value);
  }
}

bool run_decomposition(const Call& call, std::span<Tensor> outputs, Reporting reporting) {
  const NestedDecomposition nested;
  Trace* trace = trace_of(call.inputs);
  Context context(call.op.plugin, call.op.hooks.data, call.setting.cancellation);
  TensorBuilder builder(context, call.setting, reporting, trace);

  SmallVector<TenonValue> inputs;
  for (const TenonTensor* input : call.inputs) {
    inputs.push_back(input == nullptr ? 0 : builder.add(share_handle(state_of(*input))));
  }
  SmallVector<TenonValue> expected;
  for (const Tensor& output : outputs) {
    expected.push_back(builder.add(output));
  }

  const TenonNode node = show_node(call.op, call.attributes, span_of(inputs), span_of(expected));
  SmallVector<TenonValue> results(outputs.size(), 0);
  TenonBuildCall hook_call = builder.make_call(node, span_of(results), trace == nullptr);
  if (!context.succeeded(call.op.hooks.decompose(&hook_call))) {
    return false;
  }

  for (size_t index = 0; index < outputs.size(); ++index) {
    const TenonTensor& result = builder.require(results[index]);
    const TenonTensor& type = builder.require(expected[index]);
    if (!fits(result, type) || results[index] == expected[index]) {
      blame_plugin("its decomposition gives {} for output '{}', but its hooks give {}",
                   type_text(result), call.op.output_slot(index).name, type_text(type));
    }
    outputs[index] = builder.tensor(results[index]);
  }
  return true;
}

bool decompose_for_host(const Call& call, std::span<Tensor> outputs) {
  Setting setting = call.setting;
  setting.device = &device_for(call);

  SmallVector<const TenonTensor*> inputs(call.inputs.begin(), call.inputs.end());
  const std::vector<Tensor> converted = convert_for_host(call, outputs.size(), span_of(inputs));

  const Call ready{
      .op = call.op, .attributes = call.attributes, .inputs = span_of(inputs), .setting = setting};
  if (Trace* trace = trace_of(ready.inputs)) {
    // The node only lends its outputs' types. Nothing uses it, so it never runs.
    trace->add(ready, outputs, "");
  } else {
    infer_real_outputs(ready, outputs);
  }
  return run_decomposition(ready, outputs, Reporting::as_host);
}

}  // namespace tenon::detail
