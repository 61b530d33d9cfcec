// Layers that follow a size which only the run can tell.

#include "probed.hpp"

namespace tenon::test {
namespace {

using testing::Contains;

constexpr int64_t kWidth = 128;

/// Repeats a row as often as `count` says, and puts the rows through a layer.
Tensors layer_on_rows(const Tensors& in) {
  const Tensor places = runtime().call("arange", {ints({}, {0}), in[1], ints({}, {1})});
  const Tensor rows = ops::expand_dims(ops::cast(places, DType::float32), {1}) * in[0];
  const Tensor shape = ops::shape(rows);
  const Tensor layer = ops::relu(ops::matmul(rows, noise({kWidth, kWidth})));
  return {ops::reshape(layer, shape), places, in[0]};
}

Tensors operands(int64_t count) { return {noise({kWidth}, 1), ints({}, {count})}; }

TEST(Sequel, GivesWhatEagerCallsGiveForEachSize) {
  const Function function = runtime().compile(trace(layer_on_rows, operands(1)));
  for (const int64_t count : {3, 7, 0, 1, 9, 3}) {
    const Tensors expected = layer_on_rows(operands(count));
    const Tensors actual = function.run(operands(count));
    for (size_t output = 0; output < expected.size(); ++output) {
      EXPECT_THAT(actual[output], IsTensor(expected[output], 1e-5));
    }
  }
}

TEST(Sequel, HasItsLayersRewrittenAndWritesIntoBuffers) {
  const Function function = runtime().compile(trace(layer_on_rows, operands(1)));
  const Tensor buffer = Tensor::empty(runtime(), DType::float32, {5, kWidth});
  std::vector<std::string> steps;
  std::vector<std::chrono::nanoseconds> times;
  const auto note = [&](const TimedStep& step) {
    steps.push_back(testing::PrintToString(step.info.ops));
  };
  static_cast<void>(
      function.run(operands(5), {.outputs = {{function.graph().outputs()[0].name, buffer}},
                                 .step_times = &times,
                                 .on_step = note}));

  EXPECT_THAT(steps, Contains(testing::HasSubstr("linear")));
  EXPECT_THAT(buffer, IsTensor(layer_on_rows(operands(5))[0], 1e-5));
  const std::vector<ValueType>& inputs = function.graph().inputs();
  EXPECT_EQ(times.size(), function
                              .warm({{.name = inputs[0].name, .shape = {kWidth}},
                                     {.name = inputs[1].name, .shape = {}}})
                              .steps.size());
}

TEST(Sequel, HasItsOwnAfterAFurtherSize) {
  const Program program = [](const Tensors& in) {
    const Tensor layer = layer_on_rows(in)[0];
    const Tensor firsts = ops::take(layer, runtime().tensor(int64_t{0}), {.axis = 1});
    const Tensor rows = ops::take(layer, ops::squeeze(ops::nonzero(firsts >= 0), {.axes = {0}}));
    return Tensors{ops::relu(ops::matmul(rows, noise({kWidth, kWidth}, 2)))};
  };
  const Function function = runtime().compile(trace(program, operands(1)));
  int layers = 0;
  const auto count = [&](const TimedStep& step) {
    layers += step.info.ops == std::vector<std::string>{"linear"} ? 1 : 0;
  };

  EXPECT_THAT(function.run(operands(3), {.on_step = count})[0],
              IsTensor(program(operands(3))[0], 1e-4));
  EXPECT_EQ(layers, 2);
}

TEST(Sequel, LosesNoConflict) {
  const Program program = [](const Tensors& in) {
    return Tensors{layer_on_rows(in)[0] + counting({4, 1})};
  };
  const Function function = runtime().compile(trace(program, operands(1)));
  EXPECT_EQ(function.run(operands(4))[0].shape(), Shape({4, kWidth}));
  EXPECT_THAT([&] { static_cast<void>(function.run(operands(5))); }, Rejects("do not broadcast"));
}

class OpenSizes : public testing::Test {
 protected:
  /// Sends the rows of `x` that start with a positive number through some layers.
  static Tensors layers_on_some_rows(const Tensors& in) {
    const Tensor firsts = ops::take(in[0], runtime().tensor(int64_t{0}), {.axis = 1});
    Tensor rows = ops::take(in[0], ops::squeeze(ops::nonzero(firsts > 0), {.axes = {0}}));
    for (unsigned layer = 0; layer < 4; ++layer) {
      rows = ops::relu(ops::matmul(rows, noise({kWidth, kWidth}, layer) * 0.25F));
    }
    return {ops::take(rows, in[1], {.axis = 1}), ops::shape(rows), firsts, in[1]};
  }

  static Tensors inputs_for(const std::vector<double>& signs, int64_t column = 5) {
    const auto rows = static_cast<int64_t>(signs.size());
    return {ops::abs(noise({rows, kWidth}, 9)) * floats({rows, 1}, signs),
            runtime().tensor(column)};
  }

  Function function_ = runtime().compile(trace(layers_on_some_rows, inputs_for({1})));
};

TEST_F(OpenSizes, AreCompiledForOnceTheyAreKnown) {
  for (const std::vector<double>& signs :
       {std::vector<double>{1, -1, 1}, {1, 1, 1}, {-1, 1, -1}, {-1, -1, -1}, {1, 1, -1, 1, 1}}) {
    const Tensors inputs = inputs_for(signs);
    const Tensors expected = layers_on_some_rows(inputs);
    const Tensors results = function_.run(inputs);
    for (size_t output = 0; output < expected.size(); ++output) {
      EXPECT_THAT(results[output], IsTensor(expected[output], 1e-5));
    }
  }

  int layers = 0;
  const auto count = [&](const TimedStep& step) {
    layers += step.info.ops == std::vector<std::string>{"linear"} ? 1 : 0;
  };
  static_cast<void>(function_.run(inputs_for({1, -1, 1}), {.on_step = count}));
  EXPECT_EQ(layers, 4);
}

TEST_F(OpenSizes, LeaveErrorsAndOutputBuffersAsTheyAre) {
  EXPECT_THAT(
      [&] { static_cast<void>(function_.run({{noise({3, 7}), runtime().tensor(int64_t{0})}})); },
      Rejects("as many columns as"));
  EXPECT_THAT([&] { static_cast<void>(function_.run(inputs_for({1, 1}, kWidth))); },
              Rejects("out of range"));

  function_.trim();
  const Tensors inputs = inputs_for({1, -1, 1});
  const Tensor buffer = floats({2}, {0, 0});
  static_cast<void>(
      function_.run(inputs, {.outputs = {{function_.graph().outputs()[0].name, buffer}}}));
  EXPECT_THAT(buffer, IsTensor(layers_on_some_rows(inputs)[0], 1e-5));
}

}  // namespace
}  // namespace tenon::test
