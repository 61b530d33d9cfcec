#include "sliding.hpp"

namespace tenon::test {
namespace {

/// `x`, and the scale, bias, mean and variance of its two channels.
Tensors with_statistics(const Tensor& x) {
  return {x, floats({2}, {2, 1}), floats({2}, {0, 10}), floats({2}, {1, 4}), floats({2}, {0, 3})};
}

TEST_EVERY_MODE(BatchNorm);

TEST_P(BatchNorm, UsesTheStoredStatisticsOnAnyAxis) {
  for (const DType dtype : {DType::float16, DType::float32, DType::float64}) {
    const Tensor x = tensor(dtype, {1, 2, 2}, {1, 8, 3, 2});
    EXPECT_THAT(call("batch_norm", with_statistics(x), {{"epsilon", 1.0}}),
                IsTensor(tensor(dtype, {1, 2, 2}, {0, 14, 9.5, 9})));
    EXPECT_THAT(call("batch_norm", with_statistics(x), {{"epsilon", 1.0}, {"axis", -1}}),
                IsTensor(tensor(dtype, {1, 2, 2}, {0, 12, 4, 9})));
  }
}

TEST_P(BatchNorm, TrainingUsesTheBatchAndMovesTheStatistics) {
  // The means are 3 and 10, and the variances 4 and 16.
  const Tensors inputs = with_statistics(floats({2, 2, 2}, {1, 5, 6, 6, 5, 1, 14, 14}));
  const Attributes attributes = {{"epsilon", 0.0}, {"momentum", 0.75}};

  const Tensors results = call_all("batch_norm_training", inputs, attributes);
  EXPECT_THAT(results[0], IsTensor(floats({2, 2, 2}, {-2, 2, 9, 9, 2, -2, 11, 11})));
  EXPECT_THAT(results[1], IsTensor(floats({2}, {1.5, 5.5})));
  EXPECT_THAT(results[2], IsTensor(floats({2}, {1, 6.25})));
  EXPECT_THAT(call_all("batch_norm_training", inputs, with(attributes, {{"unbiased", true}}))[2],
              IsTensor(floats({2}, {4.0 / 3, 2.25 + (16.0 / 3)}), 1e-6));
}

TEST_P(BatchNorm, AnEmptyBatchLeavesTheStatisticsAlone) {
  const Tensors inputs = with_statistics(floats({0, 2, 3}, {}));
  const Tensors results = call_all("batch_norm_training", inputs);
  EXPECT_EQ(results[0].shape(), Shape({0, 2, 3}));
  EXPECT_THAT(results[1], IsTensor(inputs[3]));
  EXPECT_THAT(results[2], IsTensor(inputs[4]));
}

TEST_P(BatchNorm, RejectsStatisticsOfAnotherLength) {
  EXPECT_THAT([] { call("batch_norm", with_statistics(noise({2, 3}))); },
              Rejects("one element per channel"));
}

}  // namespace
}  // namespace tenon::test
