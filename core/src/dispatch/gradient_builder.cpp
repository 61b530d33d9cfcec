#include "dispatch/gradient_builder.hpp"

#include <algorithm>

#include "base/limits.hpp"
#include "device/runtime_state.hpp"
#include "dispatch/trace.hpp"

namespace tenon::detail {
namespace {

TenonValue unused_value_range() {
  constexpr int kRangeBits = 32;
  thread_local uint32_t ranges = 0;
  ranges = std::max(ranges + 1, 1U);
  return TenonValue{ranges} << kRangeBits;
}

template <typename Builder>
void differentiate_in(Builder& builder, Trace* trace, const HookOptions& options,
                      const TenonGraph& graph, const GradientHandles& handles) {
  if (!options.differentiate) {
    raise(ErrorCode::unsupported,
          "its gradient differentiates a graph, which takes the training library");
  }

  SubgraphGradient request{
      .graph = graph.handle(),
      .inputs = {},
      .output_gradients = {},
      .wanted = {handles.wanted.begin(), handles.wanted.end()},
      .builder = trace == nullptr ? std::nullopt
                                  : std::optional(Access::handle(trace->shared_from_this()))};
  for (const TenonValue value : handles.inputs) {
    const Tensor& input = request.inputs.emplace_back(builder.tensor(value));
    if (!state_of(input).is_symbolic() && state_of(input).is_shell()) {
      blame_plugin("a value has a shape but no elements: a gradient must declare what it saves");
    }
  }
  for (const TenonValue value : handles.output_gradients) {
    request.output_gradients.push_back(builder.tensor(value));
  }

  const std::vector<Tensor> found = options.differentiate(request);
  for (size_t input = 0; input < handles.inputs.size(); ++input) {
    handles.input_gradients[input] = builder.add(found.at(input));
  }
}

}  // namespace

SubgraphBuilder::SubgraphBuilder(Context& context, const HookOptions& options, int depth)
    : TenonBuilder(context),
      options_(options),
      depth_(depth),
      first_value_(unused_value_range()),
      trace_(std::make_shared<Trace>(Access::handle(context.runtime()))) {
  if (depth > kMaxGraphNesting) {
    reject("subgraphs are nested beyond the limit of {}", kMaxGraphNesting);
  }
}

Trace& SubgraphBuilder::trace() {
  if (finished_) {
    blame_plugin("it adds to a graph that has ended");
  }
  return *trace_;
}

TenonValue SubgraphBuilder::add(const Tensor& tensor) {
  if (!tensor) {
    return 0;
  }
  entries_.push_back({.symbol = trace().add_constant(tensor)});
  return first_value_ + entries_.size() - 1;
}

Tensor SubgraphBuilder::tensor(TenonValue value) {
  if (value == 0) {
    return {};
  }
  require(value);
  return entries_[value - first_value_].symbol;
}

void SubgraphBuilder::add_node(const NodeRequest& node, std::span<TenonValue> outputs) {
  SmallVector<const TenonTensor*> inputs;
  for (const TenonValue input : node.inputs) {
    inputs.push_back(Access::state(tensor(input)));
  }

  const Setting setting;
  SmallVector<Tensor, 2> results(outputs.size());
  trace().add(
      {.op = node.op, .attributes = node.attributes, .inputs = span_of(inputs), .setting = setting},
      span_of(results), node.name);
  for (size_t index = 0; index < outputs.size(); ++index) {
    outputs[index] = add(results[index]);
  }
}

TenonValue SubgraphBuilder::add_constant(Tensor tensor) { return add(tensor); }

/// A hook's arithmetic on dims is its own builder's, so this graph's symbols are not shown.
const TenonTensor* SubgraphBuilder::describe(TenonValue value) {
  if (value - first_value_ >= entries_.size()) {
    return nullptr;
  }

  Entry& entry = entries_[value - first_value_];
  if (!entry.type) {
    entry.type = trace_->type_of(entry.symbol);
    const TensorState& type = state_of(entry.type);
    std::replace_if(
        type.shape, type.shape + sizes_of(type).size(), [](TenonDim dim) { return !is_known(dim); },
        TENON_DIM_UNKNOWN);
  }
  return Access::state(entry.type);
}

const TenonTensor* SubgraphBuilder::read(TenonValue value) {
  Entry& entry = entries_[value - first_value_];
  if (!entry.readable) {
    entry.readable = trace_->elements_of(entry.symbol);
  }
  return Access::state(entry.readable);
}

void SubgraphBuilder::call_graph_gradient(const TenonGraph& graph, const GradientHandles& handles) {
  differentiate_in(*this, &trace(), options_, graph, handles);
}

TenonValue SubgraphBuilder::add_input(const TenonPort& port) {
  return add(trace().add_input(declared_type(port)));
}

void SubgraphBuilder::add_output(const TenonPort& port, TenonValue value) {
  require(value);
  trace().add_output(declared_type(port).name, tensor(value));
}

TenonBuilder& SubgraphBuilder::begin_graph() {
  return children_.emplace_back(context, options_, depth_ + 1);
}

const TenonGraph& SubgraphBuilder::finish() {
  finished_ = trace().finish();
  return Access::state(*finished_);
}

void GradientBuilder::call_graph_gradient(const TenonGraph& graph, const GradientHandles& handles) {
  differentiate_in(*this, outer_, options_, graph, handles);
}

TenonBuilder& GradientBuilder::begin_graph() {
  return children_.emplace_back(context, options_, 1);
}

}  // namespace tenon::detail
