#include <string>
#include <vector>

#include "sliding.hpp"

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

TEST(ConvRewrites, NothingMovesAheadOfABound) {
  const Program program = [](const Tensors& inputs) {
    return Tensors{stored_norm(apply_op("relu", {conv3x3(inputs[0], 1)})),
                   apply_op("add", {apply_op("relu", {conv3x3(inputs[0], 2)}), inputs[0]})};
  };
  EXPECT_THAT(checked_steps(program), testing::IsSupersetOf({"subtract+multiply+add", "add"}));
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
