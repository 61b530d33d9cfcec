#include "opctl/check/call_graph.hpp"

#include <string>

#include "opctl/check/arrays.hpp"
#include "opctl/check/attributes.hpp"

namespace tenon::opctl::check {
namespace {

Tensor inverted_twice(const Runtime& runtime, const Tensor& value) {
  const char* inverse = value.dtype() == DType::boolean ? "logical_not" : "negative";
  return runtime.call(inverse, {runtime.call(inverse, {value})});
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
  bool is_first = true;
  for (size_t index = 0; index < inputs.size(); ++index) {
    const Operand& operand = call.inputs[index];
    if (!operand) {
      continue;
    }

    const bool is_contents = slot_of(schema, index).contents;
    if (is_contents ? form.constants != Constants::none
                    : form.constants == Constants::weights && !is_first) {
      inputs[index] = builder.constant(Array::of(operand).tensor(runtime));
      continue;
    }

    const PartialShape shape = form.shapes.empty() ? Shape(operand.shape) : form.shapes[index];
    const Tensor input = builder.input(input_name(schema, index), operand.dtype, shape);
    inputs[index] = form.has_neighbours && !is_contents ? inverted_twice(runtime, input) : input;
    is_first = false;
  }

  int number = 0;
  for (const Tensor& output : builder.add(op, inputs, attributes_of(runtime, schema, call),
                                          {.output_count = call.output_count})) {
    builder.output(std::to_string(number++),
                   form.has_neighbours ? inverted_twice(runtime, output) : output);
  }
  return builder.finish();
}

}  // namespace tenon::opctl::check
