#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <numeric>
#include <tenon/vector_math.hpp>
#include <vector>

namespace tenon::test {
namespace {

/// Floats of every sign and magnitude, NaN and the infinities among them.
std::vector<float> all_kinds_of_floats() {
  std::vector<float> numbers = {INFINITY, -INFINITY, -0.0F, 1, 88.7F, 88.8F, -103.9F};
  for (uint64_t bits = 0; bits <= UINT32_MAX; bits += 65521) {
    numbers.push_back(std::bit_cast<float>(static_cast<uint32_t>(bits)));
  }
  return numbers;
}

void run_block(sdk::BlockFunction body, const std::vector<const void*>& inputs,
               std::span<float> output) {
  TenonBlock block{};
  block.count = std::ssize(output);
  block.inputs = inputs.data();
  block.output = output.data();
  body(&block);
}

/// The greatest error in ulp of a function as a body, against the standard library's double.
template <typename Function>
double worst_error(Function function, double (*exact)(double)) {
  const std::vector<float> numbers = all_kinds_of_floats();
  std::vector<float> results(numbers.size());
  run_block(sdk::vector_body(function), {numbers.data()}, results);

  double worst = 0;
  for (size_t index = 0; index < numbers.size(); ++index) {
    const double expected = exact(numbers[index]);
    const auto rounded = static_cast<float>(expected);
    if (std::isfinite(rounded) && std::isfinite(results[index])) {
      const double ulp = std::nextafter(std::abs(rounded), INFINITY) - std::abs(rounded);
      worst = std::max(worst, std::abs(results[index] - expected) / ulp);
    } else if (results[index] != rounded && !(std::isnan(rounded) && std::isnan(results[index]))) {
      return INFINITY;
    }
  }
  return worst;
}

TEST(VectorMath, IsAsAccurateAsItSays) {
  namespace math = sdk::math;
  EXPECT_LE(worst_error([](float x) { return math::exp(x); }, std::exp), 2);
  EXPECT_LE(worst_error([](float x) { return math::log(x); }, std::log), 2);
  EXPECT_LE(worst_error([](float x) { return math::tanh(x); }, std::tanh), 3);
  EXPECT_LE(worst_error([](float x) { return math::erf(x); }, std::erf), 3);
  EXPECT_LE(worst_error([](float x) { return math::sigmoid(x); },
                        [](double x) { return 1 / (1 + std::exp(-x)); }),
            3);
}

TEST(VectorMath, ABodyWorksInPlaceAndWritesOnlyItsElements) {
  constexpr float kMark = -7;
  for (const int count : {1, 15, 16, 17, 40}) {
    std::vector<float> x(count);
    std::iota(x.begin(), x.end(), 0);
    const std::vector<float> y(count, 3);
    x.push_back(kMark);

    run_block(sdk::vector_body([](float a, float b) { return a - b; }), {x.data(), y.data()},
              std::span(x).first(count));
    std::vector<float> expected(count);
    std::iota(expected.begin(), expected.end(), -3);
    expected.push_back(kMark);
    EXPECT_EQ(x, expected);
  }
}

}  // namespace
}  // namespace tenon::test
