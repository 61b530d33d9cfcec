// The gradients of convolutions, pools and batch norms against finite differences, in float64.
#include <cmath>
#include <string>
#include <tenon/train.hpp>

#include "sliding.hpp"

namespace tenon::test {
namespace {

Tensor wide_noise(const Shape& shape, unsigned seed) { return noise(shape, seed, DType::float64); }

/// A number that depends on every element of every output, and not linearly.
Tensor loss_of(const Tensors& outputs) {
  Tensor loss;
  for (const Tensor& output : outputs) {
    const Tensor part = apply_op("sum", {apply_op("tanh", {output})});
    loss = loss ? apply_op("add", {loss, part}) : part;
  }
  return loss;
}

/// The program that gives the gradients of another's loss. It can be differentiated in turn.
Program gradients_of(const Program& program) {
  return [program](const Tensors& inputs) {
    const Recording recording;
    Tensors variables;
    for (const Tensor& input : inputs) {
      variables.push_back(is_tracked(input) ? input : input.alias());
      if (!is_tracked(input)) {
        attach_grad(variables.back());
      }
    }
    return gradients({loss_of(program(variables))}, variables, {.record = true});
  };
}

/// The slope of a program's loss as one input moves in a direction.
double slope_along(const Program& program, Tensors inputs, size_t index, const Tensor& direction) {
  constexpr double kStep = 1e-6;
  const Tensor start = inputs[index];
  const auto loss_at = [&](double step) {
    inputs[index] =
        apply_op("add", {start, apply_op("multiply", {direction, runtime().tensor(step)})});
    return loss_of(program(inputs)).item<double>();
  };
  return (loss_at(kStep) - loss_at(-kStep)) / (2 * kStep);
}

/// Runs a program whose graph knows every size but that of the first input's batch.
Tensors run_with_any_batch(Mode mode, const Program& program, const Tensors& inputs) {
  if (mode == Mode::eager) {
    return program(inputs);
  }

  GraphBuilder builder(runtime());
  Tensors symbols;
  for (const Tensor& input : inputs) {
    std::vector<Size> sizes = input.partial_shape().sizes();
    sizes[0] = symbols.empty() ? Size("N") : sizes[0];
    symbols.push_back(builder.input("in" + std::to_string(symbols.size()), input.dtype(), sizes));
  }
  int count = 0;
  for (const Tensor& output : program(symbols)) {
    builder.output("out" + std::to_string(count++), output);
  }
  return runtime().compile(builder.finish(), {.mode = mode}).run(inputs);
}

void expect_two_orders(Mode mode, Program program, const Tensors& inputs) {
  for (const int order : {1, 2}) {
    const Tensors found = run_with_any_batch(mode, gradients_of(program), inputs);
    for (size_t index = 0; index < inputs.size(); ++index) {
      ASSERT_EQ(found[index].shape(), inputs[index].shape());
      const Tensor direction = wide_noise(inputs[index].shape(), 99);
      const double slope = slope_along(program, inputs, index, direction);
      EXPECT_NEAR(apply_op("sum", {apply_op("multiply", {found[index], direction})}).item<double>(),
                  slope, 1e-6 * (1 + std::abs(slope)))
          << "order " << order << ", input " << index;
    }
    program = gradients_of(program);
  }
}

Program one_call(const char* op, const Attributes& attributes) {
  return [=](const Tensors& inputs) { return runtime().op(op)(inputs, attributes); };
}

const Sliding kUneven = {{6, 7}, {3, 2}, {2, 1}, {1, 0, 2, 1}, {1, 2}};

TEST_EVERY_MODE(WindowGradients);

TEST_P(WindowGradients, OfConv) {
  for (const int64_t batch : {2, 0}) {
    expect_two_orders(GetParam(),
                      one_call("conv", kUneven.attributes({{"groups", 2}, {"low", -0.5}})),
                      {wide_noise({batch, 4, 6, 7}, 1), wide_noise({6, 2, 3, 2}, 2),
                       wide_noise({6}, 3), wide_noise(batch_shape(batch, 6, kUneven.output()), 4)});
  }
}

TEST_P(WindowGradients, OfConvTranspose) {
  for (const Attributes& attributes : {kUneven.attributes({{"output_padding", {1, 1}}}),
                                       Attributes{{"strides", {2, 3}}, {"padding", "same_lower"}},
                                       {{"output_sizes", {9, 3}}}}) {
    expect_two_orders(
        GetParam(), one_call("conv_transpose", with(attributes, {{"groups", 2}})),
        {wide_noise({2, 4, 3, 4}, 1), wide_noise({4, 3, 3, 2}, 2), wide_noise({6}, 3)});
  }
}

TEST_P(WindowGradients, OfPools) {
  const Attributes attributes =
      kUneven.attributes({{"kernel", kUneven.kernel}, {"ceil_mode", true}});
  for (const char* op : {"max_pool", "average_pool"}) {
    SCOPED_TRACE(op);
    expect_two_orders(GetParam(), one_call(op, attributes), {wide_noise({2, 3, 6, 7}, 1)});
  }
}

TEST_P(WindowGradients, OfBatchNorms) {
  for (const char* op : {"batch_norm", "batch_norm_training"}) {
    for (const int64_t batch : {3, 0}) {
      SCOPED_TRACE(testing::Message() << op << ", batch " << batch);
      expect_two_orders(GetParam(), one_call(op, {{"epsilon", 1.5}}),
                        {wide_noise({batch, 2, 4}, 1), wide_noise({2}, 2), wide_noise({2}, 3),
                         wide_noise({2}, 4), wide_noise({2}, 5)});
    }
  }
}

TEST_P(WindowGradients, OfANetworkWhoseChannelsMove) {
  const Program network = [](const Tensors& inputs) {
    const Attributes pairs = {{"kernel", {2, 2}}};
    const Tensor first = apply_op("relu", {apply_op("conv", {inputs[0], inputs[1]})});
    const Tensor second = apply_op("conv", {apply_op("max_pool", {first}, pairs), inputs[1]});
    return Tensors{apply_op("average_pool", {second}, pairs)};
  };
  expect_two_orders(GetParam(), network,
                    {wide_noise({2, 3, 7, 8}, 1), wide_noise({3, 3, 2, 2}, 2)});
}

}  // namespace
}  // namespace tenon::test
