// A third party's operators that hold a graph, and differentiate it themselves.

#include <tenon/plugin.hpp>
#include <vector>

using namespace tenon::sdk;

namespace {

Subgraph body_of(const Attributes& attributes) { return attributes.attr<Subgraph>("body"); }

int64_t result_count(const Attributes& attributes) { return body_of(attributes).output_count(); }

void apply_dtype(DTypeContext& ctx) {
  std::vector<DType> inputs(ctx.input_count());
  for (int input = 0; input < ctx.input_count(); ++input) {
    inputs[input] = ctx.input(input);
  }
  const std::vector<DType> results = ctx.infer(body_of(ctx), inputs);
  for (int output = 0; output < ctx.output_count(); ++output) {
    ctx.set_output(output, results[output]);
  }
}

void apply_shape(ShapeContext& ctx) {
  std::vector<ShapeContext::SubgraphInput> inputs;
  inputs.reserve(ctx.input_count());
  for (int input = 0; input < ctx.input_count(); ++input) {
    inputs.push_back(ctx.forward(input));
  }
  const std::vector<PartialShape> results = *ctx.infer(body_of(ctx), inputs, true);
  for (int output = 0; output < ctx.output_count(); ++output) {
    if (results[output]) {
      ctx.set_output(output, *results[output]);
    }
  }
}

/// It declines in a graph, so that only a hook can give a gradient there.
void apply_decompose(DecomposeContext& ctx) {
  if (ctx.executes()) {
    ctx.set_outputs(ctx.call_graph(body_of(ctx), ctx.inputs()));
  }
}

void reversed_gradient(GradientContext& ctx) {
  Values found = ctx.call_graph_gradient(body_of(ctx), ctx.inputs(), ctx.upstreams(), ctx.wanted());
  for (Value& gradient : found) {
    gradient = gradient ? -gradient : gradient;
  }
  ctx.set_gradients(found);
}

/// The same operator on the gradient of its body.
void sealed_gradient(GradientContext& ctx) {
  const SubgraphBuilder backward = SubgraphBuilder::begin(ctx);
  Values operands;
  Values inputs = ctx.inputs();
  Values arriving = ctx.upstreams();
  for (Values* values : {&inputs, &arriving}) {
    for (Value& value : *values) {
      if (value) {
        operands.push_back(value);
        value = backward.add_input_like(value);
      }
    }
  }

  const Values found = backward.call_graph_gradient(body_of(ctx), inputs, arriving, ctx.wanted());
  for (size_t input = 0; input < inputs.size(); ++input) {
    backward.add_output(found[input] ? found[input] : backward.call("zeros_like", {inputs[input]}));
  }
  ctx.set_gradients(ctx.add({.op = "third.sealed",
                             .inputs = operands,
                             .arguments = {{"body", backward.finish()}},
                             .output_count = ctx.input_count()}));
}

void straying_gradient(GradientContext& ctx) {
  const SubgraphBuilder backward = SubgraphBuilder::begin(ctx);
  backward.add_output(backward.call("add", {backward.add_input_like(ctx.input(0)), ctx.input(0)}));
}

OperatorBuilder& apply(Plugin& plugin, const char* name) {
  return plugin.op(name, apply_shape, apply_dtype)
      .variadic_input("operands")
      .variadic_output("results", result_count)
      .required_attr<Subgraph>("body")
      .data_dependent()
      .decompose(apply_decompose);
}

}  // namespace

TENON_PLUGIN(train_subgraphs, "1.0.0", plugin) {
  apply(plugin, "third.reversed").gradient(reversed_gradient, {"operands"});
  apply(plugin, "third.sealed").gradient(sealed_gradient, {"operands"});
  apply(plugin, "third.forgetful").gradient(reversed_gradient);
  apply(plugin, "third.straying").gradient(straying_gradient, {"operands"});
}
