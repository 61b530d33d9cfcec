#include <cmath>
#include <string>
#include <vector>

#include "sliding.hpp"
#include "support/folders.hpp"

namespace tenon::test {
namespace {

using testing::ElementsAre;

constexpr int64_t kWidth = 8;

/// A padded 3x3 convolution with constant weights.
Tensor conv3x3(const Tensor& x, unsigned seed) {
  return apply_op("conv", {x, noise({kWidth, kWidth, 3, 3}, seed)}, {{"pads", {1, 1, 1, 1}}});
}

Tensor stored_norm(const Tensor& x) {
  const Tensor variance = apply_op("exp", {noise({kWidth}, 14)});
  return apply_op("batch_norm",
                  {x, noise({kWidth}, 11), noise({kWidth}, 12), noise({kWidth}, 13), variance});
}

/// The steps of a program's compiled plan, once its results have matched those of eager calls.
std::vector<std::string> checked_steps(const Program& program) {
  const Tensors inputs = {noise({2, kWidth, 6, 7})};
  const Tensors expected = program(inputs);
  const Tensors results = run_in(Mode::compiled, program, inputs);
  for (size_t index = 0; index < expected.size(); ++index) {
    EXPECT_THAT(results[index], IsTensor(expected[index], 1e-4));
  }
  return compiled_steps(program, inputs);
}

TEST(ConvRewrites, AResidualBlockIsTwoConvolutions) {
  const Program block = [](const Tensors& inputs) {
    const Tensor inner = apply_op("relu", {stored_norm(conv3x3(inputs[0], 1))});
    const Tensor sum = apply_op("add", {inputs[0], stored_norm(conv3x3(inner, 2))});
    return Tensors{apply_op("clip", {sum, scalar(0), scalar(6)})};
  };
  EXPECT_THAT(checked_steps(block), ElementsAre("conv", "conv"));
}

TEST(ConvRewrites, ChannelsStayLastBetweenConvolutions) {
  const Program network = [](const Tensors& inputs) {
    const Tensor gated = apply_op("sigmoid", {conv3x3(inputs[0], 1)});
    const Tensor pooled = apply_op("max_pool", {gated}, {{"kernel", {2, 2}}});
    const Tensor joined = apply_op("concat", {pooled, conv3x3(pooled, 2)}, {{"axis", 1}});
    return Tensors{apply_op("mean", {joined}, {{"axes", {2, 3}}})};
  };
  EXPECT_THAT(checked_steps(network),
              ElementsAre("conv", "sigmoid", "max_pool", "conv", "concat", "mean"));
}

TEST(ConvRewrites, ChannelsStayLastThroughAThirdPartysOperator) {
  const Runtime own;
  own.load(test_plugin("nn_stranger"));
  const Tensor weight = floats({2, 2, 1, 1}, {1, 0, 0, 10}).to(own);
  const Tensor x = counting({1, 2, 1, 3}).to(own);

  for (const int version : {1, 2}) {
    const Program network = [&](const Tensors& inputs) {
      const Tensors hidden = {apply_op("conv", {inputs[0], weight})};
      return Tensors{apply_op("conv", {own.op("stranger.boost", version)(hidden)[0], weight})};
    };
    const double boost = version + 1;
    EXPECT_THAT(run_in(Mode::compiled, network, {x})[0].to_doubles(),
                ElementsAre(0, boost, 2 * boost, 300 * boost, 400 * boost, 500 * boost));

    const PlanInfo plan =
        own.compile(trace(network, {x})).warm({{.name = "in0", .shape = x.shape()}});
    EXPECT_EQ(plan.steps.at(1).ops, std::vector<std::string>{"stranger.boost"});
    EXPECT_EQ(plan.steps.at(1).shape, PartialShape({1, 1, 3, 2}));
  }
}

TEST(ConvRewrites, NothingMovesAheadOfABound) {
  const Program program = [](const Tensors& inputs) {
    return Tensors{stored_norm(apply_op("relu", {conv3x3(inputs[0], 1)})),
                   apply_op("add", {apply_op("relu", {conv3x3(inputs[0], 2)}), inputs[0]})};
  };
  EXPECT_THAT(checked_steps(program), testing::IsSupersetOf({"subtract+multiply+add", "add"}));
}

/// A convolution of a line with constant weights, and then `op` with a number, when compiled.
std::vector<double> scaled_conv(DType dtype, const std::vector<double>& x,
                                const std::vector<double>& taps, const char* op, double number) {
  const Program program = [&](const Tensors& inputs) {
    const Tensor sums =
        apply_op("conv", {inputs[0], tensor(dtype, {1, 1, std::ssize(taps)}, taps)});
    return Tensors{apply_op(op, {sums, tensor(dtype, {}, {number})})};
  };
  return run_in(Mode::compiled, program, {tensor(dtype, {1, 1, std::ssize(x)}, x)})[0].to_doubles();
}

TEST(ConvRewrites, NoFactorTakesAWeightOutOfRange) {
  EXPECT_THAT(scaled_conv(DType::float16, {0x1p-10}, {32}, "multiply", 4096), ElementsAre(128));
  EXPECT_THAT(scaled_conv(DType::float16, {4096}, {0x1p-14}, "divide", 4096), ElementsAre(0x1p-14));
  EXPECT_THAT(scaled_conv(DType::float32, {0x1p-100}, {0x1p120}, "multiply", 0x1p10),
              ElementsAre(0x1p30));
  EXPECT_THAT(scaled_conv(DType::float32, {0x1p100}, {0x1p-100}, "divide", 0x1p60),
              ElementsAre(0x1p-60));
  EXPECT_THAT(scaled_conv(DType::float32, {0x1p100, 0x1p100}, {1, -1}, "multiply", 0x1p60),
              ElementsAre(0));
}

TEST(ConvRewrites, ASumMeetsAnInfiniteFactorWhole) {
  for (const DType dtype : {DType::float32, DType::float64}) {
    EXPECT_THAT(scaled_conv(dtype, {1, 2}, {4, -1}, "divide", 0), ElementsAre(INFINITY));
    EXPECT_THAT(scaled_conv(dtype, {1, 2}, {4, -1}, "multiply", -INFINITY), ElementsAre(-INFINITY));
  }
}

TEST(ConvRewrites, AnExactCountStaysExact) {
  for (int count = 1; count < 50; ++count) {
    const std::vector<double> ones(count, 1);
    EXPECT_THAT(scaled_conv(DType::float32, ones, ones, "divide", count), ElementsAre(1));
  }
}

TEST(ConvRewrites, ATinyTermJoinsAnEverydayBias) {
  const Program program = [](const Tensors& inputs) {
    const Tensor normalized = stored_norm(conv3x3(inputs[0], 1));
    return Tensors{apply_op("add", {normalized, scalar(1e-9)})};
  };
  EXPECT_THAT(checked_steps(program), ElementsAre("conv"));
}

TEST(ConvRewrites, ASharedConvolutionRunsOnce) {
  const Program program = [](const Tensors& inputs) {
    const Tensor sum = conv3x3(inputs[0], 1);
    return Tensors{sum, apply_op("relu", {sum})};
  };
  EXPECT_THAT(checked_steps(program), testing::Contains("conv").Times(1));
}

TEST(ConvRewrites, IndicesKeepTheirLayout) {
  const Program program = [](const Tensors& inputs) {
    return runtime().op("max_pool")(Tensors{conv3x3(inputs[0], 1)}, {{"kernel", {2, 2}}},
                                    {.output_count = 2});
  };
  EXPECT_THAT(checked_steps(program), testing::Contains("max_pool"));
}

}  // namespace
}  // namespace tenon::test
