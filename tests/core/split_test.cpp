// A graph that does most of its work after a size that its data decides.
#include <string>
#include <vector>

#include "probed.hpp"

namespace tenon::test {
namespace {

class OpenSizes : public testing::Test {
 protected:
  static constexpr int64_t kWidth = 96;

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
