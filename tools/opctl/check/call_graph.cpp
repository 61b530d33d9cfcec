#include "opctl/check/call_graph.hpp"

#include <algorithm>
#include <string>

#include "opctl/check/arrays.hpp"
#include "opctl/check/attributes.hpp"

namespace tenon::opctl::check {
namespace {

Tensor inverted_twice(const Runtime& runtime, const Tensor& value) {
  const char* inverse = value.dtype() == DType::boolean ? "logical_not" : "negative";
  return runtime.call(inverse, {runtime.call(inverse, {value})});
}

/// Gives its first output.
Tensor add_twin(const Runtime& runtime, GraphBuilder& builder, const Operator& op, const Case& twin,
                const Case& call, const std::vector<Tensor>& shared) {
  std::vector<Tensor> inputs(twin.inputs.size());
  for (size_t index = 0; index < inputs.size(); ++index) {
    const Operand& operand = twin.inputs[index];
    if (index < shared.size() && text_of(operand) == text_of(call.inputs[index])) {
      inputs[index] = shared[index];
    } else if (operand) {
      inputs[index] = builder.constant(Array::of(operand).tensor(runtime));
    }
  }
  return builder.add(op, inputs, attributes_of(runtime, op.schema(), twin),
                     {.output_count = twin.output_count})[0];
}

}  // namespace

bool offers_neighbours(const Runtime& runtime) {
  return runtime.find_op("negative") && runtime.find_op("logical_not");
}

Graph graph_of(const Runtime& runtime, const Operator& op, const Case& call,
               const GraphForm& form) {
  const Schema& schema = op.schema();
  GraphBuilder builder(runtime);

  std::vector<Tensor> inputs(call.inputs.size());
  for (size_t index = 0; index < inputs.size(); ++index) {
    const Operand& operand = call.inputs[index];
    if (!operand) {
      continue;
    }

    const bool is_contents = slot_of(schema, index).contents;
    if (is_contents ? form.constants != Constants::none
                    : std::ranges::count(form.weights, index) > 0) {
      inputs[index] = builder.constant(Array::of(operand).tensor(runtime));
      continue;
    }

    const PartialShape shape = form.shapes.empty() ? Shape(operand.shape) : form.shapes[index];
    const Tensor input = builder.input(input_name(schema, index), operand.dtype, shape);
    inputs[index] = form.has_neighbours && !is_contents ? inverted_twice(runtime, input) : input;
  }

  const Tensor twin =
      form.twin ? add_twin(runtime, builder, op, *form.twin, call, inputs) : Tensor();
  int number = 0;
  for (const Tensor& output : builder.add(op, inputs, attributes_of(runtime, schema, call),
                                          {.output_count = call.output_count})) {
    builder.output(std::to_string(number++),
                   form.has_neighbours ? inverted_twice(runtime, output) : output);
  }
  if (twin) {
    builder.output(std::to_string(number), twin);
  }
  return builder.finish();
}

}  // namespace tenon::opctl::check
