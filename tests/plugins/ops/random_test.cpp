#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "../../../plugins/ops/random/generator.hpp"
#include "support/modes.hpp"

namespace tenon::test {
namespace {

TEST_EVERY_MODE(Random);

Tensors request(const std::vector<int64_t>& shape, int64_t key, int64_t counter) {
  return {ints({std::ssize(shape)}, shape), ints({}, {key}), ints({}, {counter})};
}

// The known answers that Philox's authors publish.
TEST(Generator, IsPhilox) {
  const random::Block zeros = random::block_at(0, 0, 0);
  EXPECT_EQ(zeros.even, 0xE169C58D6627E8D5);
  EXPECT_EQ(zeros.odd, 0x9B00DBD8BC57AC4C);

  const random::Block pi =
      random::block_at(0x299F31D0A4093822, 0x0370734413198A2E, 0x85A308D3243F6A88);
  EXPECT_EQ(pi.even, 0x94FDCCEBD16CFE09);
  EXPECT_EQ(pi.odd, 0x24126EA15001E420);
}

TEST(Generator, AgreesWithTheMathLibrary) {
  for (random::Word index = 0; index < 1000; ++index) {
    const random::Block block = random::block_at(1, 2, index);
    const double x =
        std::ldexp(1 - random::fraction(block.even, 53), -static_cast<int>(index % 53));
    EXPECT_NEAR(random::logarithm(x), std::log(x), 1e-14);

    const double angle = 2 * std::numbers::pi * (random::fraction(block.odd, 53) - 0.125);
    EXPECT_NEAR(random::direction(block.odd).even, std::cos(angle), 1e-14);
    EXPECT_NEAR(random::direction(block.odd).odd, std::sin(angle), 1e-14);
  }
}

TEST_P(Random, TakesItsNumbersFromTheBlocksInOrder) {
  EXPECT_THAT(call("random_uniform", request({2}, 0, 0)),
              IsTensor(floats({2}, {0xE169C5 / 0x1p24, 0x9B00DB / 0x1p24})));
  EXPECT_THAT(call("random_integers", request({}, 0, 0), {{"low", -16}, {"high", 240}}),
              IsTensor(ints({}, {0xD5 - 16})));
  EXPECT_EQ(call("random_normal", request({3, 0}, 0, 0)).shape(), Shape({3, 0}));
}

TEST_P(Random, SpansEveryInteger) {
  using Limits = std::numeric_limits<int64_t>;
  EXPECT_THAT(
      call("random_integers", request({}, 0, 0), {{"low", Limits::min()}, {"high", Limits::max()}}),
      IsTensor(ints({}, {0x6169C58D6627E8D5})));
}

TEST_P(Random, ChangesWithTheKeyAndTheCounter) {
  const auto drawn = [](int64_t key, int64_t counter) {
    return call("random_normal", request({5}, key, counter)).to_doubles();
  };
  EXPECT_EQ(drawn(1, 2), drawn(1, 2));
  EXPECT_NE(drawn(1, 2), drawn(2, 2));
  EXPECT_NE(drawn(1, 2), drawn(1, 3));
}

TEST_P(Random, RejectsWhatDescribesNoDistribution) {
  const Tensors in = request({2}, 0, 0);
  EXPECT_THAT([&] { call("random_uniform", in, {{"low", 2.0}}); }, Rejects("in that order"));
  EXPECT_THAT([&] { call("random_integers", in, {{"high", 0}}); }, Rejects("must be below"));
  EXPECT_THAT([&] { call("random_normal", in, {{"dtype", DType::int32}}); }, Rejects("not int32"));
  EXPECT_THAT([&] { call("random_normal", {in[0], in[0], in[2]}); }, Rejects("must have rank 0"));
}

TEST_P(Random, DropsWhereTheUniformNumberIsBelowTheRate) {
  const Tensors in{floats({2}, {1, 2}), ints({}, {0}), ints({}, {0})};
  EXPECT_THAT(call("dropout", in, {{"rate", 0.75}}), IsTensor(floats({2}, {4, 0})));
  EXPECT_THAT(call("dropout", in, {{"rate", 0.0}}), IsTensor(in[0]));
  EXPECT_THAT(call("dropout", in, {{"rate", 1.0}}), IsTensor(floats({2}, {0, 0})));
}

/// Kolmogorov and Smirnov's test, at a level of 0.1%.
void expect_distribution(const Tensor& drawn, double (*share_below)(double)) {
  std::vector<double> numbers = drawn.to_doubles();
  std::ranges::sort(numbers);
  const auto count = static_cast<double>(numbers.size());
  double gap = 0;
  for (size_t index = 0; index < numbers.size(); ++index) {
    gap = std::max(gap, std::abs(share_below(numbers[index]) - (index / count)));
  }
  EXPECT_LT(gap, 1.95 / std::sqrt(count));
}

TEST(Distributions, HaveTheirShapes) {
  const Tensors in = request({50'000}, 3, 4);
  expect_distribution(runtime().call("random_uniform", in, {{"low", -1.0}, {"high", 3.0}}),
                      [](double x) { return (x + 1) / 4; });
  expect_distribution(
      runtime().call("random_normal", in,
                     {{"mean", 1.0}, {"deviation", 2.0}, {"dtype", DType::float64}}),
      [](double x) { return std::erfc((1 - x) / 2 / std::numbers::sqrt2) / 2; });
}

TEST(Distributions, AreTheSameAtAnyThreadCountAndOnAnyDevice) {
  const auto drawn = [](const Device& device, const char* op) {
    const Runtime own = device.runtime();
    return own
        .call(op, {own.tensor<int64_t>(50'001), own.tensor<int64_t>(5).to(device),
                   own.tensor<int64_t>(6).to(device)})
        .to_doubles();
  };

  const Runtime alone({.threads = 1});
  const Runtime many({.threads = 3});
  for (const DeviceInfo& device : many.devices()) {
    for (const char* op : {"random_uniform", "random_normal"}) {
      EXPECT_TRUE(device.count == 0 || drawn(many.device(device.name), op) == drawn(alone, op))
          << op << " on " << device.name;
    }
  }
}

}  // namespace
}  // namespace tenon::test
