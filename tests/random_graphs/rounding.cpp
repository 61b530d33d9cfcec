#include "rounding.hpp"

#include <algorithm>
#include <cmath>

namespace tenon::test {
namespace {

constexpr int kMostDisturbedRuns = 32;

/// How many times its greatest move an element may be off.
constexpr double kAllowance = 4;

/// The distance between the numbers of a float dtype that lie around `number`.
double spacing(DType dtype, double number) {
  const auto of_format = [&](int digits, int least_exponent) {
    return std::ldexp(1.0, std::max(std::ilogb(number), least_exponent) - digits);
  };
  switch (dtype) {
    case DType::float16:
      return of_format(10, -14);
    case DType::bfloat16:
      return of_format(7, -126);
    case DType::float32:
      return of_format(23, -126);
    default:
      return of_format(52, -1022);
  }
}

bool is_float(const Tensor& tensor) { return sdk::kFloats.contains(tensor.dtype()); }

double distance(double left, double right) {
  if (std::isfinite(left) && std::isfinite(right)) {
    return std::abs(left - right);
  }
  return left == right || (std::isnan(left) && std::isnan(right)) ? 0 : INFINITY;
}

Tensor widened(const Tensor& operand) {
  return is_float(operand) ? tensor(DType::float64, operand.shape(), operand.to_doubles())
                           : operand;
}

/// A single number stays as it is, as it may be an exponent.
Tensor nudged(const Tensor& operand, Random& random) {
  if (!is_float(operand) || operand.rank() == 0) {
    return operand;
  }

  std::vector<double> elements = operand.to_doubles();
  for (double& element : elements) {
    if (std::isfinite(element) && element != 0) {
      element += spacing(operand.dtype(), element) * random.pick({-2, -1, 1, 2});
    }
  }
  return tensor(operand.dtype(), operand.shape(), elements);
}

/// An element that differs, and how far it has been seen to move.
struct Difference {
  size_t output;
  size_t index;
  double expected;
  double actual;
  double move;
};

void drop_explained(std::vector<Difference>& differences, const Tensors& expected,
                    const Tensors& disturbed) {
  std::vector<std::vector<double>> elements;
  for (size_t output = 0; output < expected.size(); ++output) {
    const bool is_comparable = disturbed[output].shape() == expected[output].shape();
    elements.push_back((is_comparable ? disturbed : expected)[output].to_doubles());
  }

  for (Difference& one : differences) {
    // That an infinity can turn into NaN does not excuse a number in its place.
    const double moved = elements[one.output][one.index];
    if (std::isfinite(moved) || std::isfinite(one.expected) || !std::isfinite(one.actual)) {
      one.move = std::max(one.move, distance(moved, one.expected));
    }
  }
  std::erase_if(differences, [](const Difference& one) {
    return distance(one.actual, one.expected) <= kAllowance * one.move;
  });
}

}  // namespace

testing::AssertionResult differ_by_rounding(const Sketch& sketch, const Trial& trial,
                                            const Tensors& results) {
  const Tensors expected = sketch.outputs(trial);
  std::vector<Difference> differences;
  for (size_t output = 0; output < expected.size(); ++output) {
    const Tensor& result = results[output];
    if (result.dtype() != expected[output].dtype() || result.shape() != expected[output].shape()) {
      return testing::AssertionFailure()
             << "output " << output << " is " << name_of(result.dtype()) << " " << result.shape()
             << ", not " << name_of(expected[output].dtype()) << " " << expected[output].shape();
    }

    const std::vector<double> wanted = expected[output].to_doubles();
    const std::vector<double> got = result.to_doubles();
    for (size_t index = 0; index < got.size(); ++index) {
      if (distance(got[index], wanted[index]) > 0) {
        const bool is_rounded = is_float(result) && std::isfinite(wanted[index]);
        const double move = is_rounded ? spacing(result.dtype(), wanted[index]) : 0;
        differences.push_back({output, index, wanted[index], got[index], move});
      }
    }
  }

  Random random(0);
  const Sketch::Disturbance nudge = [&](const Tensor& operand) { return nudged(operand, random); };
  drop_explained(differences, expected, expected);
  for (int run = 0; run < kMostDisturbedRuns && !differences.empty(); ++run) {
    drop_explained(differences, expected, sketch.outputs(trial, run == 0 ? widened : nudge));
  }
  if (differences.empty()) {
    return testing::AssertionSuccess();
  }

  const Difference& first = differences.front();
  return testing::AssertionFailure()
         << "element " << first.index << " of output " << first.output << " is " << first.actual
         << ", not " << first.expected << ", which rounding moves by " << first.move;
}

}  // namespace tenon::test
