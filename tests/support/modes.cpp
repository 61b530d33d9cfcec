#include "support/modes.hpp"

#include <algorithm>
#include <iterator>

namespace tenon::test {
namespace {

using Recipe = std::function<Tensors(GraphBuilder&, const Tensors&)>;

Graph build(const Recipe& recipe, const Tensors& inputs) {
  const auto present = std::ranges::find_if(inputs, [](const Tensor& input) { return !!input; });
  GraphBuilder builder(present == inputs.end() ? runtime() : present->device().runtime());

  Tensors symbols;
  for (const Tensor& input : inputs) {
    const std::string name = "in" + std::to_string(symbols.size());
    symbols.push_back(input ? builder.input(name, input.dtype()) : Tensor());
  }

  int count = 0;
  for (const Tensor& output : recipe(builder, symbols)) {
    builder.output("out" + std::to_string(count++), output);
  }
  return builder.finish();
}

Tensors run_graph(const Graph& graph, Mode mode, Tensors inputs) {
  std::erase_if(inputs, [](const Tensor& input) { return !input; });
  return graph.runtime().compile(graph, {.mode = mode}).run(inputs);
}

}  // namespace

Graph trace(const Program& program, const Tensors& inputs) {
  return build([&](GraphBuilder&, const Tensors& symbols) { return program(symbols); }, inputs);
}

Tensors run_in(Mode mode, const Program& program, const Tensors& inputs) {
  return mode == Mode::eager ? program(inputs) : run_graph(trace(program, inputs), mode, inputs);
}

std::vector<std::string> compiled_steps(const Program& program, const Tensors& inputs) {
  const Graph graph = trace(program, inputs);
  std::vector<ValueType> types;
  types.reserve(inputs.size());
  for (size_t index = 0; index < inputs.size(); ++index) {
    types.push_back({.name = "in" + std::to_string(index), .shape = inputs[index].shape()});
  }

  std::vector<std::string> steps;
  for (const StepInfo& step : graph.runtime().compile(graph).warm(types).steps) {
    std::string& text = steps.emplace_back(step.ops.empty() ? "copy" : "");
    for (const std::string& op : step.ops) {
      text += (text.empty() ? "" : "+") + op;
    }
  }
  return steps;
}

PartialShape inferred_shape(const std::string& op, const std::vector<PartialShape>& inputs,
                            const Attributes& attributes, DType dtype) {
  GraphBuilder builder(runtime());
  Tensors symbols;
  for (const PartialShape& shape : inputs) {
    symbols.push_back(builder.input("in" + std::to_string(symbols.size()), dtype, shape));
  }
  builder.output("out", builder.add(runtime().op(op), symbols, attributes)[0]);
  return builder.finish().infer().outputs[0].shape;
}

Tensors EveryMode::run(const Program& program, const Tensors& inputs) {
  return run_in(GetParam(), program, inputs);
}

Tensor EveryMode::call(const std::string& op, const Tensors& inputs, const Attributes& attributes) {
  return call_all(op, inputs, attributes)[0];
}

Tensors EveryMode::call_all(const std::string& op, const Tensors& inputs,
                            const Attributes& attributes, std::optional<int> output_count) {
  const CallOptions options{.output_count = output_count};
  if (GetParam() == Mode::eager) {
    return runtime().op(op)(inputs, attributes, options);
  }

  const Recipe one_node = [&](GraphBuilder& builder, const Tensors& symbols) {
    return builder.add(runtime().op(op), symbols, attributes, options);
  };
  return run_graph(build(one_node, inputs), GetParam(), inputs);
}

testing::internal::ParamGenerator<Mode> every_mode() {
  return testing::Values(Mode::eager, Mode::graph, Mode::compiled);
}

std::string mode_name(const testing::TestParamInfo<Mode>& info) {
  return std::string(name_of(info.param));
}

}  // namespace tenon::test
