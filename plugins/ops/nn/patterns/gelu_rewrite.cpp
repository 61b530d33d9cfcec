// Recognises GELU written as x * (1 + erf(p(x))) / 2 or with tanh, by the polynomial p.

#include <array>
#include <cmath>
#include <numbers>
#include <optional>
#include <tenon/plugin.hpp>

#include "arithmetic_patterns.hpp"

namespace tenon::nn {

using namespace sdk;

namespace {

/// The coefficients of a polynomial, with the constant term first.
using Cubic = std::array<double, 4>;

constexpr double kTanhSlope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
constexpr Cubic kErfArgument = {0, 1 / std::numbers::sqrt2, 0, 0};
constexpr Cubic kTanhArgument = {0, kTanhSlope, 0, 0.044715 * kTanhSlope};

/// The most sums that are read within each other.
constexpr int kMostNestedSums = 2;

std::optional<Cubic> multiplied(const Cubic& left, const Cubic& right) {
  Cubic result{};
  for (size_t first = 0; first < left.size(); ++first) {
    for (size_t second = 0; second < right.size(); ++second) {
      const double term = left[first] * right[second];
      if (first + second < result.size()) {
        result[first + second] += term;
      } else if (term != 0) {
        return std::nullopt;
      }
    }
  }
  return result;
}

std::optional<Cubic> cubic_in(const RewriteContext& ctx, Value x, Value value, int sums_left);

std::optional<Cubic> cubic_of_sum(const RewriteContext& ctx, Value x, Value sum, int sums_left) {
  const std::optional<Node> add = sums_left > 0 ? ctx.sole_producer(sum, "add") : std::nullopt;
  if (!add) {
    return std::nullopt;
  }

  Cubic total{};
  for (const Value addend : add->inputs()) {
    const std::optional<Cubic> term = cubic_in(ctx, x, addend, sums_left - 1);
    if (!term) {
      return std::nullopt;
    }
    for (size_t power = 0; power < total.size(); ++power) {
      total[power] += (*term)[power];
    }
  }
  return total;
}

/// A value as a polynomial in `x`.
std::optional<Cubic> cubic_in(const RewriteContext& ctx, Value x, Value value, int sums_left) {
  const Factors factors = factors_of(ctx, value);
  std::optional<Cubic> result = Cubic{factors.coefficient};
  for (const Value factor : factors.values) {
    const std::optional<Cubic> term =
        factor == x ? Cubic{0, 1} : cubic_of_sum(ctx, x, factor, sums_left);
    result = result && term ? multiplied(*result, *term) : std::nullopt;
  }
  return result;
}

/// Whether the coefficients differ only by the rounding of a dtype's constants.
bool are_close(const Cubic& found, const Cubic& expected, DType dtype) {
  const double tolerance = dtype == DType::float64   ? 1e-14
                           : dtype == DType::float32 ? 1e-6
                           : dtype == DType::float16 ? 1e-3
                                                     : 4e-3;
  bool close = true;
  for (size_t power = 0; power < found.size(); ++power) {
    close = close && std::abs(found[power] - expected[power]) <= tolerance * expected[power];
  }
  return close;
}

void recognise_gelu(RewriteContext& ctx) {
  const std::optional<Factors> factors = factors_of(ctx, static_cast<const Node&>(ctx));
  if (!factors || factors->coefficient != 0.5 || factors->values.size() != 2) {
    return;
  }

  for (const int side : {0, 1}) {
    const Value x = factors->values[side];
    const std::optional<Shifted> gate = as_shifted(ctx, factors->values[1 - side]);
    const std::optional<Node> curve =
        gate && gate->number == 1 ? ctx.producer(gate->value) : std::nullopt;
    if (!curve || (curve->op() != "erf" && curve->op() != "tanh") ||
        !have_same_type(x, ctx.output())) {
      continue;
    }

    const bool approximate = curve->op() == "tanh";
    const std::optional<Cubic> argument = cubic_in(ctx, x, curve->input(0), kMostNestedSums);
    if (argument && are_close(*argument, approximate ? kTanhArgument : kErfArgument, x.dtype())) {
      ctx.set_output(0, ctx.call("gelu", {x}, {{"approximate", approximate}, {"strict", true}}));
      return;
    }
  }
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.rewrite("gelu_from_product", "multiply", recognise_gelu,
                 {.stage = stages::kRecognition, .takes_symbols = true});
  plugin.rewrite("gelu_from_quotient", "divide", recognise_gelu,
                 {.stage = stages::kRecognition, .takes_symbols = true});
}

}  // namespace tenon::nn
