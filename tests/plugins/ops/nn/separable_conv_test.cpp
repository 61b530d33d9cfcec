#include <vector>

#include "sliding.hpp"

namespace tenon::test {
namespace {

/// A block of MobileNet's kind. Without an expansion, `channels` is also the hidden width.
struct Block {
  const char* name;
  Sliding sliding;
  int64_t channels;
  int64_t expanded;
  int64_t filters;
  int64_t batch = 2;

  [[nodiscard]] int64_t hidden() const { return expanded > 0 ? expanded : channels; }

  [[nodiscard]] Tensor input() const { return noise(batch_shape(batch, channels, sliding.input)); }

  /// As three calls of `conv`, with seeded weights in the dtype and runtime of `x`.
  [[nodiscard]] Tensor operator()(const Tensor& x) const {
    unsigned seed = 0;
    const auto weight = [&](const Shape& shape) {
      const Tensor small = apply_op("multiply", {noise(shape, ++seed), scalar(0.3)});
      return apply_op("cast", {small}, {{"dtype", x.dtype()}}).to(x.device());
    };

    Tensor y = x;
    if (expanded > 0) {
      y = apply_op("conv", {y, weight({expanded, channels, 1, 1}), weight({expanded})},
                   {{"low", -0.2}, {"high", 0.9}});
    }
    y = apply_op("conv", {y, weight(batch_shape(hidden(), 1, sliding.kernel)), weight({hidden()})},
                 sliding.attributes({{"groups", hidden()}, {"low", 0.0}}));
    const Tensor residual = weight(batch_shape(batch, filters, sliding.output()));
    return apply_op("conv", {y, weight({filters, hidden(), 1, 1}), weight({filters}), residual},
                    {{"high", 0.7}});
  }
};

const std::vector<Block> kBlocks = {
    {"inverted residual", {{30, 28}, {3, 3}, {}, {1, 1, 1, 1}}, 8, 48, 24},
    {"strided", {{41, 37}, {3, 3}, {2, 2}, {0, 0, 1, 1}}, 5, 19, 7, 3},
    {"no expansion", {{26, 101}, {3, 3}, {}, {1, 1, 1, 1}}, 12, 0, 16, 1},
    {"dilated", {{33, 50}, {5, 3}, {}, {4, 2, 4, 2}, {2, 2}}, 3, 17, 9},
    {"rows left out", {{50, 99}, {2, 2}, {3, 1}}, 4, 8, 4},
    {"rows of padding", {{9, 97}, {2, 3}, {}, {5, 0, 6, 0}}, 4, 8, 4},
    {"cropped", {{24, 60}, {3, 3}, {}, {-3, 1, -2, -1}}, 4, 8, 4},
    {"few rows", {{4, 90}, {3, 3}, {}, {1, 1, 1, 1}}, 16, 96, 16, 1},
};

Program program_of(const Block& block) {
  return [&block](const Tensors& inputs) { return Tensors{block(inputs[0])}; };
}

TEST(SeparableConv, MatchesThreeConvolutionsInFloat64AtAnyThreadCount) {
  for (const int threads : {1, 2, 5}) {
    const Runtime own({.threads = threads});
    for (const Block& block : kBlocks) {
      SCOPED_TRACE(testing::Message() << block.name << ", " << threads << " threads");
      const Tensor wide = block(apply_op("cast", {block.input()}, {{"dtype", DType::float64}}));
      const Tensor expected = apply_op("cast", {wide}, {{"dtype", DType::float32}});

      const Tensors inputs = {block.input().to(own)};
      EXPECT_THAT(compiled_steps(program_of(block), inputs), testing::Contains("separable_conv"));
      EXPECT_THAT(run_in(Mode::compiled, program_of(block), inputs)[0], IsTensor(expected, 2e-5));
    }
  }
}

TEST(SeparableConv, LeavesAHiddenLayerThatOthersUse) {
  const Program program = [](const Tensors& inputs) {
    const Tensor hidden = apply_op("conv", {inputs[0], noise({4, 1, 3, 3})}, {{"groups", 4}});
    return Tensors{apply_op("conv", {hidden, noise({2, 4, 1, 1})}),
                   apply_op("conv", {hidden, noise({3, 4, 1, 1})})};
  };
  EXPECT_THAT(compiled_steps(program, {noise({1, 4, 9, 9})}), testing::Contains("conv").Times(3));
}

TEST_EVERY_MODE(SeparableCall);

TEST_P(SeparableCall, GivesOneResultInBothLayouts) {
  const Tensor x = floats({1, 2, 1, 2}, {1, 2, 3, 4});
  const Tensor depthwise = floats({2, 1, 1, 2}, {1, 10, 100, 1000});
  const Tensor pointwise = floats({1, 2, 1, 1}, {1, -1});
  const Tensor expected = floats({1, 1, 1, 1}, {21 - 4300});

  EXPECT_THAT(call("separable_conv", {x, depthwise, pointwise}), IsTensor(expected));
  EXPECT_THAT(
      call("separable_conv", {channels_last(x), depthwise, pointwise}, {{"channels_last", true}}),
      IsTensor(expected));
}

TEST_P(SeparableCall, NamesTheWeightThatDoesNotFit) {
  const auto separable = [](const Shape& depthwise, const Shape& pointwise) {
    return
        [=] { call("separable_conv", {noise({1, 2, 5, 5}), noise(depthwise), noise(pointwise)}); };
  };
  EXPECT_THAT(separable({3, 1, 3, 3}, {4, 3, 1, 1}), Rejects("'depthwise' must be"));
  EXPECT_THAT(separable({2, 1, 3, 3}, {4, 2, 3, 3}), Rejects("'pointwise' must be"));
}

}  // namespace
}  // namespace tenon::test
