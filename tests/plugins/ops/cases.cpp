#include "cases.hpp"

namespace tenon::test {
namespace {

template <typename Row>
Tensor run_row(Mode mode, const Row& row) {
  const Program call = [&](const Tensors& inputs) -> Tensors {
    return {op(row.op, inputs, row.attributes)};
  };
  return run_in(mode, call, row.inputs)[0];
}

template <typename Row>
std::string describe_row(Mode mode, const Row& row) {
  std::string text = std::string(name_of(mode)) + " " + row.op;
  for (const Tensor& input : row.inputs) {
    text += " " + (input ? to_string(input.shape()) : "absent");
  }
  for (const Attribute& attribute : row.attributes) {
    text += " " + attribute.name() + "=" + to_string(attribute);
  }
  return text;
}

}  // namespace

void expect_results(const std::vector<Case>& cases, double tolerance) {
  for (const Case& row : cases) {
    for (const Mode mode : kModes) {
      SCOPED_TRACE(describe_row(mode, row));
      EXPECT_THAT(run_row(mode, row), IsTensor(row.expected, tolerance));
    }
  }
}

void expect_refusals(const std::vector<Refusal>& refusals) {
  for (const Refusal& row : refusals) {
    for (const Mode mode : kModes) {
      EXPECT_THAT([&] { run_row(mode, row); }, Rejects(row.cause)) << describe_row(mode, row);
    }
  }
}

void expect_steps(const Program& program, const Tensors& inputs,
                  const std::vector<std::string>& steps) {
  constexpr double kRounding = 1e-5;

  EXPECT_EQ(compiled_steps(program, inputs), steps);
  const Tensors expected = program(inputs);
  const Tensors compiled = run_in(Mode::compiled, program, inputs);
  for (size_t index = 0; index < expected.size(); ++index) {
    EXPECT_THAT(compiled[index], IsTensor(expected[index], kRounding));
  }
}

std::string symbolic_shape(const Program& program, const std::vector<PartialShape>& inputs) {
  GraphBuilder builder(runtime());
  Tensors symbols;
  for (const PartialShape& shape : inputs) {
    symbols.push_back(builder.input("in" + std::to_string(symbols.size()), DType::float32, shape));
  }
  builder.output("out", program(symbols)[0]);
  return to_string(builder.finish().infer().outputs[0].shape);
}

Tensor op(const std::string& name, const Tensors& inputs, const Attributes& attributes) {
  return runtime().call(name, inputs, attributes);
}

Tensor integer(int64_t value) { return runtime().tensor(value); }

Tensor list(const std::vector<int64_t>& values) { return ints(std::ssize(values), values); }

Tensor flags(const Shape& shape, const Numbers& elements) {
  return tensor(DType::boolean, shape, elements);
}

}  // namespace tenon::test
