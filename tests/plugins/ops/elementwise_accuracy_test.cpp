#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>
#include <string>
#include <vector>

#include "support/tensors.hpp"

namespace tenon::test {
namespace {

using RealFunction = double (*)(double);

/// Floats of every magnitude and both signs, and many more where the functions bend.
std::vector<float> sample_floats() {
  std::vector<float> samples;
  for (uint32_t bits = 1; bits < std::bit_cast<uint32_t>(INFINITY); bits += 100003) {
    samples.push_back(std::bit_cast<float>(bits));
    samples.push_back(-std::bit_cast<float>(bits));
  }
  for (int step = -30000; step <= 30000; ++step) {
    samples.push_back(static_cast<float>(step * 0.00023));
    samples.push_back(static_cast<float>(step * 0.0037));
  }
  return samples;
}

/// How a float32 operator may differ from a reference in double precision.
struct Allowance {
  double ulps;
  RealFunction growth = [](double /*x*/) { return 1.0; };  ///< Multiplies the ulps.
};

void expect_accurate(const std::string& op, RealFunction reference, const Allowance& allowance,
                     const Attributes& attributes = {}) {
  static const std::vector<float> inputs = sample_floats();
  const std::vector<float> results =
      runtime().call(op, {runtime().tensor(std::span(inputs))}, attributes).to_vector<float>();

  double worst = 0;
  float worst_input = 0;
  for (size_t index = 0; index < inputs.size(); ++index) {
    const double exact = reference(inputs[index]);
    const auto rounded = static_cast<float>(exact);
    ASSERT_EQ(std::isnan(results[index]), std::isnan(exact)) << op << " of " << inputs[index];
    if (std::isnan(exact) || results[index] == rounded) {
      continue;
    }

    const double ulp = std::ldexp(1.0, std::max(std::ilogb(exact), -126) - 23);
    const double error = std::abs(results[index] - exact) / ulp / allowance.growth(inputs[index]);
    if (error > worst) {
      worst = error;
      worst_input = inputs[index];
    }
  }
  EXPECT_LE(worst, allowance.ulps) << op << " of " << worst_input;
}

double exact_gelu(double x) { return x * std::erfc(-x / std::numbers::sqrt2) / 2; }

/// (1 + tanh(u)) / 2 is 1 / (1 + exp(-2u)), which does not cancel.
double tanh_gelu(double x) {
  return x / (1 + std::exp(-std::sqrt(8 / std::numbers::pi) * (x + (0.044715 * x * x * x))));
}

/// To the left, GELU magnifies the rounding of its own argument by about x^2.
double gelu_condition(double x) { return x < 0 ? 1 + (x * x) : 1; }

TEST(Float32Accuracy, ElementaryFunctionsAreWithinAFewUlp) {
  expect_accurate("exp", [](double x) { return std::exp(x); }, {.ulps = 2});
  expect_accurate("log", [](double x) { return std::log(x); }, {.ulps = 2});
  expect_accurate("tanh", [](double x) { return std::tanh(x); }, {.ulps = 3});
  expect_accurate("erf", [](double x) { return std::erf(x); }, {.ulps = 3});
  expect_accurate("expm1", [](double x) { return std::expm1(x); }, {.ulps = 3});
  expect_accurate("log1p", [](double x) { return std::log1p(x); }, {.ulps = 3});
  expect_accurate("sigmoid", [](double x) { return 1 / (1 + std::exp(-x)); }, {.ulps = 3});
  expect_accurate("softplus", [](double x) { return x > 100 ? x : std::log1p(std::exp(x)); },
                  {.ulps = 4});
}

TEST(Float32Accuracy, CircularAndHyperbolicFunctionsAreWithinAFewUlp) {
  expect_accurate("sin", [](double x) { return std::sin(x); }, {.ulps = 2});
  expect_accurate("cos", [](double x) { return std::cos(x); }, {.ulps = 2});
  expect_accurate("tan", [](double x) { return std::tan(x); }, {.ulps = 4});
  expect_accurate("arcsin", [](double x) { return std::asin(x); }, {.ulps = 3});
  expect_accurate("arccos", [](double x) { return std::acos(x); }, {.ulps = 3});
  expect_accurate("arctan", [](double x) { return std::atan(x); }, {.ulps = 3});
  expect_accurate("sinh", [](double x) { return std::sinh(x); }, {.ulps = 3});
  expect_accurate("cosh", [](double x) { return std::cosh(x); }, {.ulps = 3});
  expect_accurate("arcsinh", [](double x) { return std::asinh(x); }, {.ulps = 3});
  expect_accurate("arccosh", [](double x) { return std::acosh(x); }, {.ulps = 3});
  expect_accurate("arctanh", [](double x) { return std::atanh(x); }, {.ulps = 3});
}

TEST(Float32Accuracy, PowersAndRemaindersAreThoseOfFloat64Rounded) {
  const std::vector<double> operands = {0,   -0.0, 1,     -1,   2,    -3,  0.5,      -0.3,     7.7,
                                        101, 1e-4, 1e-44, 3e38, -1e7, NAN, INFINITY, -INFINITY};
  const auto count = static_cast<int64_t>(operands.size());
  const Tensor x = floats({count, 1}, operands);
  const Tensor y = floats({count}, operands);
  const auto in = [](DType dtype, const Tensor& z) {
    return runtime().call("cast", {z}, {{"dtype", dtype}});
  };

  for (const char* name : {"power", "fmod", "remainder"}) {
    const Tensor wide = runtime().call(name, {in(DType::float64, x), in(DType::float64, y)});
    EXPECT_THAT(runtime().call(name, {x, y}), IsTensor(in(DType::float32, wide))) << name;
  }
}

TEST(Float32Accuracy, GeluKeepsItsPrecisionInTheLeftTail) {
  expect_accurate("gelu", exact_gelu, {.ulps = 4, .growth = gelu_condition});
  expect_accurate("gelu", tanh_gelu, {.ulps = 4, .growth = gelu_condition},
                  {{"approximate", true}});
}

TEST(Float64Accuracy, GeluMatchesItsDefinitions) {
  const Tensor x = runtime().tensor({-1.5, 0.25});
  EXPECT_THAT(runtime().call("gelu", {x}),
              IsTensor(runtime().tensor({exact_gelu(-1.5), exact_gelu(0.25)}), 1e-15));
  EXPECT_THAT(runtime().call("gelu", {x}, {{"approximate", true}}),
              IsTensor(runtime().tensor({tanh_gelu(-1.5), tanh_gelu(0.25)}), 1e-15));
}

}  // namespace
}  // namespace tenon::test
