#include <algorithm>
#include <cmath>
#include <functional>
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
              ElementsAre("activated_conv", "max_pool", "conv", "concat", "mean"));
}

TEST(ConvRewrites, ChannelsStayLastThroughPadsSlicesAndSplits) {
  const Program network = [](const Tensors& inputs) {
    const Tensor padded = apply_op("pad", {conv3x3(inputs[0], 1)},
                                   {{"widths", {0, 0, 1, 2, 0, 0, 3, 0}}, {"mode", "reflect"}});
    const Tensor cut = apply_op("slice", {padded}, {{"starts", {0, 0, 1}}, {"stops", {2, 8, -1}}});
    const Tensors halves = runtime().op("split")(Tensors{cut}, {{"count", 2}, {"axis", -3}});
    return Tensors{apply_op("maximum", halves)};
  };
  EXPECT_THAT(checked_steps(network), testing::IsSupersetOf({"conv", "pad", "maximum"}));

  const Tensor x = noise({2, kWidth, 6, 7});
  const PlanInfo plan =
      runtime().compile(trace(network, {x})).warm({{.name = "in0", .shape = x.shape()}});
  EXPECT_EQ(plan.steps.at(1).shape, PartialShape({2, 10, 9, kWidth}));
  EXPECT_EQ(plan.steps.at(2).shape, PartialShape({2, 8, 9, kWidth / 2}));
}

TEST(ConvRewrites, ChannelsOfSequencesSettleBesideAnOperandThatHasThemFirst) {
  std::vector<std::string> warnings;
  const Runtime own({.log = [&](LogLevel level, std::string_view line) {
    if (level == LogLevel::warning) {
      warnings.emplace_back(line);
    }
  }});
  const Program network = [&](const Tensors& inputs) {
    const Tensor y = apply_op("conv", {inputs[0], noise({4, 4, 3}).to(own)});
    const Tensor mixed = apply_op("matmul", {noise({4, 4}).to(own), y});
    return Tensors{apply_op("multiply", {y, mixed})};
  };
  const Tensors inputs = {noise({1, 4, 9}).to(own)};
  EXPECT_THAT(run_in(Mode::compiled, network, inputs)[0], IsTensor(network(inputs)[0], 1e-4));
  EXPECT_THAT(warnings, testing::IsEmpty());
}

TEST(ConvRewrites, OnlyZerosAroundTheImageJoinItsPadding) {
  const auto padded_by = [](const Sizes& widths, float value) {
    return checked_steps([=](const Tensors& inputs) {
      const std::vector<double> numbers(widths.begin(), widths.end());
      const Tensor padded =
          apply_op("pad", {inputs[0], tensor(DType::int64, {8}, numbers), scalar(value)});
      return Tensors{conv3x3(padded, 1)};
    });
  };
  EXPECT_THAT(padded_by({0, 0, 0, 1, 0, 0, 2, 3}, 0), ElementsAre("conv"));
  EXPECT_THAT(padded_by({0, 0, 0, 1, 0, 0, 2, 3}, 1), ElementsAre("pad", "conv"));
  EXPECT_THAT(padded_by({1, 0, 0, 1, 0, 0, 2, 3}, 0), ElementsAre("pad", "conv"));
}

using Curve = std::function<Tensor(const Tensor&)>;

Tensor with_number(const char* op, const Tensor& x, float number) {
  return apply_op(op, {x, scalar(number)});
}

const std::vector<std::pair<const char*, Curve>> kActivations = {
    {"SiLU", [](const Tensor& x) { return apply_op("multiply", {apply_op("sigmoid", {x}), x}); }},
    {"scaled hard swish",
     [](const Tensor& x) {
       const Tensor gate = apply_op("clip", {with_number("add", x, 3), scalar(0), scalar(6)});
       return with_number("subtract", with_number("divide", apply_op("multiply", {x, gate}), 6), 2);
     }},
    {"leaky ReLU",
     [](const Tensor& x) {
       return apply_op("where",
                       {with_number("greater", x, 0), x, with_number("multiply", x, 0.1F)});
     }},
    {"product of two curves",
     [](const Tensor& x) {
       return apply_op("multiply", {apply_op("tanh", {x}), apply_op("gelu", {x})});
     }},
};

TEST(ConvRewrites, EachAlgorithmTakesInAnActivation) {
  constexpr int64_t kChannels = 20;
  const Tensors inputs = {noise({1, kChannels, 11, 12})};
  for (const auto& [name, activation] : kActivations) {
    for (const auto& [side, groups] : {std::pair<int64_t, int64_t>{1, 1}, {3, 1}, {3, kChannels}}) {
      SCOPED_TRACE(testing::Message() << name << ", side " << side << ", groups " << groups);
      const Program program = [&](const Tensors& in) {
        const Tensor weight = noise({kChannels, kChannels / groups, side, side});
        return Tensors{activation(apply_op("conv", {in[0], weight}, {{"groups", groups}}))};
      };
      EXPECT_THAT(run_in(Mode::compiled, program, inputs)[0], IsTensor(program(inputs)[0], 1e-5));
      EXPECT_THAT(compiled_steps(program, inputs), ElementsAre("activated_conv"));
    }
  }
}

TEST(ConvRewrites, ASeparableBlockKeepsTheActivationOfEachStage) {
  const Program block = [](const Tensors& inputs) {
    const Tensor wide =
        kActivations[0].second(apply_op("conv", {inputs[0], noise({20, kWidth, 1, 1})}));
    const Tensor filtered = kActivations[1].second(
        apply_op("conv", {wide, noise({20, 1, 3, 3})}, {{"groups", 20}, {"pads", {1, 1, 1, 1}}}));
    return Tensors{kActivations[2].second(apply_op("conv", {filtered, noise({5, 20, 1, 1})}))};
  };
  EXPECT_THAT(checked_steps(block), ElementsAre("copy", "activated_separable_conv"));
}

/// Noise with an infinity in one filter, which the padding turns to NaN, if it is to be spoilt.
Tensor narrow_weight(const Shape& shape, DType half, bool is_spoilt) {
  std::vector<double> elements = noise(shape, 2, half).to_doubles();
  elements.front() = is_spoilt ? INFINITY : elements.front();
  return tensor(half, shape, elements);
}

TEST(ConvRewrites, ALargeWeightStaysIn16Bits) {
  const Attributes padding = {{"padding", "same_upper"}};
  const auto widened = [](const Tensor& x) {
    return apply_op("cast", {x}, {{"dtype", DType::float32}});
  };
  for (const DType half : {DType::float16, DType::bfloat16}) {
    for (const Shape& shape : {Shape{130, 131, 1, 1}, Shape{45, 50, 3, 3}, Shape{1, 700, 5, 5}}) {
      for (const bool is_spoilt : {false, true}) {
        SCOPED_TRACE(testing::Message() << name_of(half) << ", " << shape[0] << ", " << is_spoilt);
        const Tensor weight = narrow_weight(shape, half, is_spoilt);
        const Program program = [&](const Tensors& in) {
          return Tensors{apply_op("conv", {in[0], widened(weight)}, padding)};
        };
        const Program narrow = [&](const Tensors& in) {
          return Tensors{apply_op("conv", {in[0], weight}, padding)};
        };

        const Tensors inputs = {noise({1, shape[1], 9, 12})};
        const Graph graph = trace(narrow, inputs);
        const Function function = runtime().compile(graph);
        EXPECT_THAT(function.run(inputs)[0], IsTensor(program(inputs)[0], 1e-4));
        EXPECT_THAT(compiled_steps(narrow, inputs), ElementsAre("activated_conv"));
        EXPECT_THAT(graph.constant(1), IsTensor(weight));
      }
    }
  }
}

TEST(ConvRewrites, AnAbsorbedSigmoidKeepsItsDigitsEverywhere) {
  std::vector<double> numbers = {-INFINITY, INFINITY, -1e30, 1e30, 1e-30};
  for (int step = -1100; step < 1100; ++step) {
    numbers.push_back(static_cast<float>(step / 10.0));
  }
  const Program program = [](const Tensors& inputs) {
    return Tensors{apply_op("sigmoid", {apply_op("conv", {inputs[0], floats({1, 1, 1}, {1})})})};
  };
  const std::vector<double> results =
      run_in(Mode::compiled, program, {floats({1, 1, std::ssize(numbers)}, numbers)})[0]
          .to_doubles();

  for (size_t index = 0; index < numbers.size(); ++index) {
    const double exact = 1 / (1 + std::exp(-numbers[index]));
    EXPECT_NEAR(results[index], exact, std::max(3 * 0x1p-23 * exact, 0x1p-148)) << numbers[index];
  }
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
