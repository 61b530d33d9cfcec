// What finite differences cannot show: ties, singular points and empty batches.
#include "cases.hpp"

namespace tenon::test {
namespace {

/// The gradients of a call's float inputs, when 1 arrives at each element of its output.
Tensors gradients_of(const std::string& name, const Tensors& inputs) {
  const Operator callee = runtime().op(name);
  const Tensors outputs = callee(inputs);

  std::vector<bool> wanted;
  for (const Tensor& input : inputs) {
    wanted.push_back(sdk::kFloats.contains(input.dtype()));
  }
  return callee.gradient({.inputs = inputs, .attributes = {}, .outputs = outputs},
                         Tensors{op("ones_like", outputs)}, wanted);
}

TEST(Gradient, IsSharedOnATie) {
  EXPECT_THAT(gradients_of("maximum", {scalar(2), scalar(2)}),
              testing::Each(IsTensor(scalar(0.5))));
  EXPECT_THAT(gradients_of("max", {floats({3}, {2, 1, 2})})[0],
              IsTensor(floats({3}, {0.5, 0, 0.5})));
}

TEST(Gradient, IsFiniteAtZero) {
  EXPECT_THAT(gradients_of("power", {scalar(0), scalar(0)}), testing::Each(IsTensor(scalar(0))));
  EXPECT_THAT(gradients_of("prod", {floats({3}, {2, 0, 3})})[0], IsTensor(floats({3}, {0, 6, 0})));
}

TEST(Gradient, OfAnEmptyBatchIsZerosOfTheInputsShape) {
  const Tensor weight = counting({2, 2});
  const Tensor zeros = floats({2, 2}, {0, 0, 0, 0});
  EXPECT_THAT(gradients_of("matmul", {counting({0, 2}), weight}),
              testing::ElementsAre(IsTensor(counting({0, 2})), IsTensor(zeros)));
  EXPECT_THAT(gradients_of("take", {weight, list({})})[0], IsTensor(zeros));
}

}  // namespace
}  // namespace tenon::test
