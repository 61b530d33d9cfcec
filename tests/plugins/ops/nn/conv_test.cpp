#include <algorithm>
#include <cmath>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "sliding.hpp"

namespace tenon::test {
namespace {

using testing::Contains;
using testing::Each;
using testing::HasSubstr;
using testing::Not;

struct ConvCase {
  const char* name;
  Sliding sliding;
  int64_t channels;
  int64_t filters;
  int64_t groups = 1;
  int64_t batch = 2;

  [[nodiscard]] ConvReference reference(DType dtype = DType::float32) const {
    return {sliding, batch, channels, filters, groups, dtype};
  }
};

const Sliding kPadded3x3 = {.input = {9, 10}, .kernel = {3, 3}, .pads = {1, 1, 1, 1}};

const std::vector<ConvCase> kConvCases = {
    {"line", {{11}, {3}, {2}, {2, 1}, {2}}, 3, 5},
    {"plane", kPadded3x3, 3, 19},
    {"stem", {{23, 21}, {7, 7}, {2, 2}, {3, 3, 3, 3}}, 3, 4},
    {"tiles", {{6, 7}, {3, 3}, {}, {1, 1, 1, 1}}, 17, 18},
    {"volume", {{4, 5, 6}, {2, 3, 2}, {1, 2, 1}, {1, 0, 0, 0, 2, 1}, {2, 1, 2}}, 4, 6, 2},
    {"four axes", {{3, 4, 3, 4}, {2, 2, 1, 3}, {1, 2, 1, 1}, {1, 0, 0, 1, 0, 1, 0, 1}}, 2, 3},
    {"pointwise", {{5, 7}, {1, 1}}, 20, 33},
    {"strided pointwise", {{6, 7}, {1, 1}, {2, 2}}, 8, 16},
    {"grouped", kPadded3x3, 6, 9, 3},
    {"depthwise", kPadded3x3, 43, 43, 43},
    {"strided depthwise", {{9, 20}, {3, 3}, {2, 2}, {1, 0, 1, 1}}, 24, 24, 24},
    {"dilated depthwise", {{9, 12}, {3, 5}, {}, {2, 4, 2, 4}, {2, 2}}, 19, 19, 19},
    {"two filters a channel", kPadded3x3, 4, 8, 4},
    {"windows in the padding", {{2, 3}, {2, 2}, {}, {3, 0, 1, 4}}, 4, 4, 2},
    {"cropped", {{7, 8}, {3, 3}, {}, {-1, 1, 2, -2}}, 2, 3},
    {"no images", kPadded3x3, 2, 3, 1, 0},
    {"no channels", kPadded3x3, 0, 3},
    {"no filters", kPadded3x3, 2, 0},
    {"no pixels", {{0, 4}, {3, 3}, {}, {1, 1, 1, 1}}, 2, 3},
    {"only padding", {{0}, {2}, {}, {2, 1}}, 2, 3},
};

constexpr double kConvTolerance = 2e-5;

TEST_EVERY_MODE(Conv);

TEST_P(Conv, MatchesItsDefinitionWithBothGradients) {
  for (const ConvCase& one : kConvCases) {
    for (const DType dtype : {DType::float32, DType::float64}) {
      SCOPED_TRACE(testing::Message() << one.name << ", " << name_of(dtype));
      const ConvReference in = one.reference(dtype);
      const double tolerance = dtype == DType::float32 ? kConvTolerance : 1e-12;

      EXPECT_THAT(call("conv", {in.x, in.weight}, in.attributes), IsTensor(in.y, tolerance));
      EXPECT_THAT(call("conv_input_gradient", {in.upstream, in.weight, in.x}, in.attributes),
                  IsTensor(in.x_gradient, tolerance));
      EXPECT_THAT(call("conv_weight_gradient", {in.upstream, in.x, in.weight}, in.attributes),
                  IsTensor(in.weight_gradient, tolerance));
    }
  }
}

TEST_P(Conv, TakesChannelsLast) {
  for (const ConvCase& one : kConvCases) {
    SCOPED_TRACE(one.name);
    const ConvReference in = one.reference();
    const Attributes attributes = with(in.attributes, {{"channels_last", true}});
    const Tensor x = channels_last(in.x).dense();
    const Tensor upstream = channels_last(in.upstream);

    EXPECT_THAT(call("conv", {x, in.weight}, attributes),
                IsTensor(channels_last(in.y), kConvTolerance));
    EXPECT_THAT(call("conv_input_gradient", {upstream, in.weight, x}, attributes),
                IsTensor(channels_last(in.x_gradient), kConvTolerance));
    EXPECT_THAT(call("conv_weight_gradient", {upstream, x, in.weight}, attributes),
                IsTensor(in.weight_gradient, kConvTolerance));
  }
}

/// What `conv` makes of a sum with a bias, a residual and the bounds -1 and 2.
Tensor finished(const Tensor& sum, const Tensor& bias, const Tensor& residual) {
  std::vector<double> elements = sum.to_doubles();
  const std::vector<double> biases = bias.to_doubles();
  const std::vector<double> residuals = residual.to_doubles();
  for (size_t index = 0; index < elements.size(); ++index) {
    const size_t pixels = elements.size() / sum.shape()[0] / biases.size();
    const double total =
        elements[index] + biases[index / pixels % biases.size()] + residuals[index];
    elements[index] = std::clamp(total, -1.0, 2.0);
  }
  return floats(sum.shape(), elements);
}

TEST_P(Conv, AddsBiasAndResidualAndClipsWithConstantWeights) {
  for (const ConvCase& one : kConvCases) {
    SCOPED_TRACE(one.name);
    const ConvReference in = one.reference();
    const Tensor bias = noise({one.filters}, 4);
    const Program program = [&](const Tensors& inputs) {
      return Tensors{apply_op("conv", {inputs[0], in.weight, bias, inputs[1]},
                              with(in.attributes, {{"low", -1.0}, {"high", 2.0}}))};
    };
    EXPECT_THAT(run(program, {in.x, in.upstream})[0],
                IsTensor(finished(in.y, bias, in.upstream), kConvTolerance));
  }
}

TEST_P(Conv, RoundsHalfPrecisionOnce) {
  for (const auto& [dtype, tolerance] :
       {std::pair{DType::float16, 1e-3}, {DType::bfloat16, 8e-3}}) {
    const ConvReference in(kPadded3x3, 2, 3, 4, 1, dtype);
    EXPECT_THAT(call("conv", {in.x, in.weight}, in.attributes), IsTensor(in.y, tolerance));
    EXPECT_THAT(call("conv_weight_gradient", {in.upstream, in.x, in.weight}, in.attributes),
                IsTensor(in.weight_gradient, tolerance));
  }
}

TEST_P(Conv, PadsToKeepTheSize) {
  const Tensors inputs = {floats({1, 1, 3}, {1, 2, 3}), floats({1, 1, 2}, {1, 10})};
  EXPECT_THAT(call("conv", inputs, {{"padding", "same_upper"}}),
              IsTensor(floats({1, 1, 3}, {21, 32, 3})));
  EXPECT_THAT(call("conv", inputs, {{"padding", "same_lower"}, {"strides", {2}}}),
              IsTensor(floats({1, 1, 2}, {10, 32})));
}

TEST_P(Conv, KeepsANanThroughItsBounds) {
  const Tensors inputs = {floats({1, 1, 3}, {NAN, -1, 9}), floats({1, 1, 1}, {1})};
  EXPECT_THAT(call("conv", inputs, {{"low", 0.0}, {"high", 6.0}}),
              IsTensor(floats({1, 1, 3}, {NAN, 0, 6})));
}

TEST_P(Conv, MultipliesItsPaddingByAnInfiniteWeight) {
  for (const DType dtype : {DType::float32, DType::float64}) {
    // One group, two, and one for each channel: each has an algorithm of its own.
    for (const int64_t channels : {4, 2, 1}) {
      std::vector<double> taps(4 * channels * 2, 1);
      taps[0] = INFINITY;
      const Tensors inputs = {tensor(dtype, {1, 4, 2}, std::vector<double>(8, 1)),
                              tensor(dtype, {4, channels, 2}, taps)};
      const auto edge = static_cast<double>(channels);
      EXPECT_THAT(
          call("conv", inputs, {{"pads", {1, 0}}, {"groups", 4 / channels}}),
          IsTensor(tensor(dtype, {1, 4, 2},
                          {NAN, INFINITY, edge, 2 * edge, edge, 2 * edge, edge, 2 * edge})));
    }
  }
}

TEST_P(Conv, NamesWhatIsWrongWithACall) {
  const auto conv = [](const Shape& x, const Shape& weight, const Attributes& attributes = {}) {
    return [=] { call("conv", {noise(x), noise(weight)}, attributes); };
  };
  EXPECT_THAT(conv({1, 3, 5}, {2, 4, 3}), Rejects("as many channels"));
  EXPECT_THAT(conv({1, 3, 5}, {2, 3, 3, 3}), Rejects("the rank of 'x'"));
  EXPECT_THAT(conv({3, 5}, {2, 5}), Rejects("a spatial axis"));
  EXPECT_THAT(conv({1, 4, 5}, {3, 2, 3}, {{"groups", 2}}), Rejects("3 filters do not divide"));
  EXPECT_THAT(conv({1, 3, 2}, {2, 3, 3}), Rejects("does not fit"));
  EXPECT_THAT(conv({1, 3, 5}, {2, 3, 0}), Rejects("at least 1"));
  EXPECT_THAT(conv({1, 3, 5}, {2, 3, 3}, {{"pads", {1}}}), Rejects("'pads' has length 1"));
  EXPECT_THAT(conv({1, 3, 5}, {2, 3, 3}, {{"pads", {1, 1}}, {"padding", "same_upper"}}),
              Rejects("'padding' is explicit"));
}

TEST(ConvShape, KeepsSymbols) {
  EXPECT_EQ(inferred_shape("conv", {{"N", 3, "H", 8}, {5, 3, 3, 3}}, {{"pads", {1, 0, 1, 0}}}),
            PartialShape({"N", 5, "H", 6}));
}

/// Rounding in a long sum grows with its terms, and so with the largest result and not its own.
testing::Matcher<const Tensor&> IsLongSum(const Tensor& expected) {
  const std::vector<double> elements = expected.to_doubles();
  const auto is_near = testing::DoubleNear(5e-6 * std::ranges::max(elements));
  return testing::AllOf(
      testing::Property(&Tensor::shape, expected.shape()),
      testing::Property(&Tensor::to_doubles, testing::Pointwise(is_near, elements)));
}

/// The debug messages of a runtime that runs a convolution and its gradients.
std::vector<std::string> log_of(const ConvReference& in) {
  std::vector<std::string> log;
  const Runtime own(
      {.threads = 3, .log = [&](LogLevel, std::string_view line) { log.emplace_back(line); }});
  const Tensor x = in.x.to(own);
  const Tensor weight = in.weight.to(own);
  const Tensor upstream = in.upstream.to(own);

  EXPECT_THAT(own.call("conv", {x, weight}, in.attributes), IsLongSum(in.y));
  EXPECT_THAT(own.call("conv_input_gradient", {upstream, weight, x}, in.attributes),
              IsLongSum(in.x_gradient));
  EXPECT_THAT(own.call("conv_weight_gradient", {upstream, x, weight}, in.attributes),
              IsLongSum(in.weight_gradient));
  return log;
}

TEST(ConvKernels, GiveBackTheWeightsThatTheyPacked) {
  for (const ConvCase& one : {ConvCase{"direct", {{4, 5}, {2, 3}}, 150, 301, 1, 1},
                              {"pointwise", {{2, 2}, {1, 1}}, 500, 530, 1, 1},
                              {"grouped", {{3, 3}, {3, 3}}, 210, 450, 3, 1},
                              {"winograd", kPadded3x3, 130, 131, 1, 1},
                              {"depthwise", {{7, 7}, {7, 7}}, 6000, 6000, 6000, 1}}) {
    for (const std::string_view op : {"conv", "conv_transpose"}) {
      SCOPED_TRACE(testing::Message() << one.name << ", " << op);
      const Tensor x =
          noise(batch_shape(1, op == "conv" ? one.channels : one.filters, one.sliding.input));
      const Tensor weight =
          noise(batch_shape(one.filters, one.channels / one.groups, one.sliding.kernel));
      const Program program = [&](const Tensors& in) {
        return Tensors{
            runtime().call(op, {in[0], weight}, one.sliding.attributes({{"groups", one.groups}}))};
      };
      const Graph graph = trace(program, {x});

      const Function function = runtime().compile(graph);
      EXPECT_THAT(function.run(Tensors{x})[0], IsTensor(program({x})[0]));
      EXPECT_THAT(graph.constant(1), IsTensor(weight));
    }
  }
}

/// Windows of any steps and padding, with groups as narrow as one lane and as wide as several
/// panels.
ConvCase random_conv(unsigned seed) {
  std::mt19937 random(seed);
  const auto pick = [&](const Sizes& choices) { return choices[random() % choices.size()]; };
  const int64_t rank = pick({1, 2, 2, 3});
  Sliding sliding{.input = {}, .kernel = {}, .pads = Sizes(2 * rank)};
  for (int64_t axis = 0; axis < rank; ++axis) {
    const bool is_last = axis == rank - 1;
    const int64_t size = is_last ? pick({1, 2, 3, 3, 4, 5, 7, 9}) : pick({1, 2, 3});
    const int64_t dilation = pick({1, 1, 1, 2, 3});
    const int64_t span = ((size - 1) * dilation) + 1;
    sliding.kernel.push_back(size);
    sliding.dilations.push_back(dilation);
    sliding.strides.push_back(pick({1, 1, 1, 2, 2, 3, 4}));
    sliding.pads[axis] = pick({0, span / 2, span / 2, span + 1, -1});
    sliding.pads[rank + axis] = pick({0, span / 2, span / 2, span + 1, -1});
    const int64_t least =
        std::max<int64_t>(span - sliding.pads[axis] - sliding.pads[rank + axis], 1);
    sliding.input.push_back(least + (is_last ? pick({0, 1, 6, 17}) : pick({0, 1, 3})));
  }

  const int64_t groups = pick({1, 1, 2, 5, 19});
  const bool is_narrow = groups > 2;
  const int64_t channels = is_narrow ? pick({1, 1, 1, 2, 4}) : pick({1, 3, 8, 21, 70 / rank});
  const int64_t filters =
      is_narrow ? channels * pick({1, 1, 1, 2, 3}) : pick({1, 2, 7, 16, 40 / rank, 81 / rank});
  return {"random", sliding, groups * channels, groups * filters, groups, pick({1, 2})};
}

TEST(ConvKernels, MatchTheDefinitionOnRandomWindows) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    const ConvReference in = random_conv(seed).reference();
    EXPECT_THAT(apply_op("conv", {in.x, in.weight}, in.attributes), IsTensor(in.y, 1e-4));
    EXPECT_THAT(apply_op("conv_input_gradient", {in.upstream, in.weight, in.x}, in.attributes),
                IsTensor(in.x_gradient, 1e-4));
  }
}

TEST(ConvKernels, AddUpAgainWhatOverflowsOnTheWay) {
  constexpr double kHuge = 0x1p127;
  for (const auto& [groups, filters] : {std::pair{1, 1}, {1, 20}, {20, 20}, {20, 40}}) {
    // Each channel's terms are huge, huge, -huge, -huge and 1, 128 terms apart or side by side.
    const int64_t channels = groups == 1 ? 128 : groups;
    std::vector<double> line;
    for (int64_t channel = 0; channel < channels; ++channel) {
      line.insert(line.end(), {kHuge, kHuge, -kHuge, -kHuge, 1});
    }
    const int64_t depth = channels / groups;
    const Tensor ones = floats({filters, depth, 5}, std::vector<double>(filters * depth * 5, 1));
    const Tensor bias = floats({filters}, std::vector<double>(filters, 2));
    EXPECT_THAT(apply_op("conv", {floats({1, channels, 5}, line), ones, bias}, {{"groups", groups}})
                    .to_doubles(),
                Each(static_cast<double>(depth + 2)));
  }
}

TEST(ConvKernels, OneDnnRunsNoReferenceCode) {
  for (const ConvCase& one : {ConvCase{"dense", kPadded3x3, 16, 24},
                              {"stem", {{23, 21}, {7, 7}, {2, 2}, {3, 3, 3, 3}}, 3, 16},
                              {"pointwise", {{5, 7}, {1, 1}}, 20, 33},
                              {"grouped", kPadded3x3, 6, 9, 3},
                              {"depthwise", kPadded3x3, 24, 24, 24},
                              {"volume", {{4, 5, 6}, {2, 3, 2}}, 4, 6}}) {
    SCOPED_TRACE(one.name);
    const std::vector<std::string> log = log_of(one.reference());
    EXPECT_THAT(log, Contains(HasSubstr("oneDNN runs")).Times(1));
    EXPECT_THAT(log, Each(Not(HasSubstr("ref"))));
  }
}

TEST(ConvKernels, EachAlgorithmTakesItsShapes) {
  const std::vector<std::pair<ConvCase, const char*>> cases = {
      {{"few tiles", kPadded3x3, 19, 21}, "winograd"},
      {{"many tiles", {{26, 27}, {3, 3}, {}, {0, 2, 1, -1}}, 16, 16}, "winograd"},
      {{"many channels", {{6, 13}, {3, 3}, {}, {1, 1, 1, 1}}, 131, 130, 1, 1}, "winograd"},
      {{"long line", {{1501}, {7}, {}, {20, -3}, {5}}, 37, 18, 1, 1}, "winograd"},
      {{"widest line", {{1500}, {32}, {}, {}, {16}}, 16, 16, 1, 1}, "winograd"},
      {{"short lines", {{3}, {3}, {}, {1, 1}}, 40, 35, 1, 70}, "winograd"},
      {{"many patches", {{50, 49}, {3, 3}, {2, 2}, {1, 1, 1, 1}}, 3, 8}, "conv runs direct"},
      {{"many slices", {{9, 40}, {3, 3}, {}, {4, 4, 4, 4}, {4, 4}}, 131, 20}, "conv runs direct"},
      {{"many phases", {{3000}, {16}, {8}, {4, 4}}, 6, 70, 1, 1}, "gradient runs direct"},
      {{"long rows", {{9000}, {3}, {}, {2, 2}, {2}}, 17, 17, 17, 1}, "conv runs depthwise"},
      {{"narrow groups", kPadded3x3, 34, 34, 17}, "conv runs depthwise"},
      {{"many rows", {{30, 31}, {3, 3}, {}, {1, 1, 1, 1}}, 24, 24, 24}, "gradient runs depthwise"}};
  for (const auto& [one, algorithm] : cases) {
    SCOPED_TRACE(one.name);
    EXPECT_THAT(log_of(one.reference()), Contains(testing::EndsWith(algorithm)));
  }
}

TEST_EVERY_MODE(ConvTranspose);

TEST_P(ConvTranspose, IsTheAdjointOfConv) {
  for (const ConvCase& one : kConvCases) {
    SCOPED_TRACE(one.name);
    const ConvReference in = one.reference();

    // The output padding restores what the convolution's strides leave over.
    const Shape covered = call("conv_transpose", {in.upstream, in.weight}, in.attributes).shape();
    Sizes left_over;
    for (int64_t axis = 2; axis < covered.rank(); ++axis) {
      left_over.push_back(in.x.shape()[axis] - covered[axis]);
    }
    EXPECT_THAT(call("conv_transpose", {in.upstream, in.weight},
                     with(in.attributes, {{"output_padding", left_over}})),
                IsTensor(in.x_gradient, kConvTolerance));
  }
}

TEST_P(ConvTranspose, AddsItsBiasBeforeItRounds) {
  const auto half = [](const Shape& shape, double value) {
    return tensor(DType::float16, shape, {value});
  };
  EXPECT_THAT(
      call("conv_transpose", {half({1, 1, 1}, 256), half({1, 1, 1}, 256), half({1}, -65504)}),
      IsTensor(half({1, 1, 1}, 32)));
}

TEST_P(ConvTranspose, CropsOrExtendsToTheSizeAskedFor) {
  const Tensors inputs = {floats({1, 1, 2}, {1, 2}), floats({1, 1, 3}, {1, 10, 100}),
                          floats({1}, {0.5})};
  const auto spread = [&](const Attributes& attributes) {
    return call("conv_transpose", inputs, with({{"strides", {2}}}, attributes)).to_doubles();
  };
  EXPECT_THAT(spread({}), testing::ElementsAre(1.5, 10.5, 102.5, 20.5, 200.5));
  EXPECT_THAT(spread({{"padding", "same_upper"}}), testing::ElementsAre(1.5, 10.5, 102.5, 20.5));
  EXPECT_THAT(spread({{"output_sizes", {4}}}), testing::ElementsAre(10.5, 102.5, 20.5, 200.5));
  EXPECT_THAT(spread({{"output_sizes", {8}}}),
              testing::ElementsAre(1.5, 10.5, 102.5, 20.5, 200.5, 0.5, 0.5, 0.5));
  EXPECT_THAT([&] { spread({{"pads", {3, 3}}}); }, Rejects("'pads' crop more"));
}

}  // namespace
}  // namespace tenon::test
