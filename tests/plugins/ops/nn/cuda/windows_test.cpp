#include <cmath>
#include <limits>
#include <utility>

#include "plugins/support/cublas/agreement.hpp"

namespace tenon::test {
namespace {

constexpr double kNotANumber = std::numeric_limits<double>::quiet_NaN();

struct ConvCase {
  Shape x;
  Shape weight;
  Attributes attributes = {};
};

std::vector<ConvCase> conv_cases() {
  return {
      {{2, 3, 11}, {4, 3, 3}, {{"pads", {2, 0}}, {"dilations", {2}}}},
      {{2, 3, 20, 20}, {16, 3, 7, 7}, {{"pads", {3, 3, 3, 3}}, {"strides", {2, 2}}}},
      {{2, 32, 12, 12}, {32, 32, 3, 3}, {{"pads", {1, 1, 1, 1}}}},
      {{2, 64, 14, 14}, {64, 64, 1, 1}},
      {{1, 16, 8, 8}, {8, 16, 1, 1}, {{"strides", {2, 2}}}},
      {{2, 16, 8, 8}, {16, 1, 3, 3}, {{"groups", 16}, {"pads", {0, 0, 1, 1}}, {"strides", {2, 2}}}},
      {{1, 6, 4, 5}, {4, 3, 3, 2}, {{"groups", 2}, {"strides", {5, 1}}}},
      {{1, 2, 4, 5, 6}, {3, 2, 2, 3, 2}, {{"strides", {1, 2, 3}}}},
      {{1, 2, 3, 3, 3, 3}, {2, 2, 2, 1, 2, 2}},
      {{2, 0, 4, 4}, {3, 0, 2, 2}},
      {{0, 2, 4, 4}, {3, 2, 2, 2}},
  };
}

Attributes with(Attributes attributes, const Attributes& more) {
  attributes.insert(attributes.end(), more.begin(), more.end());
  return attributes;
}

Shape channels_last(const Shape& shape) {
  std::vector<int64_t> sizes(shape.begin(), shape.end());
  std::rotate(sizes.begin() + 1, sizes.begin() + 2, sizes.end());
  return Shape(sizes);
}

/// The bound of `terms` random factors whose products add up to about 1.
double bound_for(int64_t terms) { return 2 / std::sqrt(static_cast<double>(terms) + 4); }

TEST_AGAINST_CPU(GpuConv);

TEST_P(GpuConv, TakesEveryWindowAndEpilogue) {
  for (const auto& [shape, weight_shape, attributes] : conv_cases()) {
    const Tensor x = random(shape);
    const Tensor weight = random(weight_shape, bound_for(weight_shape.count() / weight_shape[0]));
    const Tensor bias = random({weight_shape[0]});
    const Tensor residual = random(strict().call("conv", {x, weight}, attributes).shape());

    expect_agreement(calling("conv", attributes), {x, weight});
    expect_agreement(calling("conv", attributes), {x, weight, bias});
    expect_agreement(calling("conv", attributes), {x, weight, bias, residual});
    expect_agreement(calling("conv", with(attributes, {{"low", 0.0}})),
                     {x, weight, bias, residual});
    expect_agreement(calling("conv", with(attributes, {{"low", 0.0}, {"high", 0.5}})),
                     {x, weight, bias});
  }
}

TEST_P(GpuConv, HasGradientsInBothLayouts) {
  for (const auto& [shape, weight_shape, window] : conv_cases()) {
    for (const bool last : {false, true}) {
      const Attributes attributes = with(window, {{"channels_last", last}});
      const Tensor x = random(last ? channels_last(shape) : shape);
      const Tensor weight = random(weight_shape, bound_for(weight_shape.count() / weight_shape[0]));
      const Shape y = strict().call("conv", {x, weight}, attributes).shape();

      expect_agreement(calling("conv_input_gradient", attributes), {random(y), weight, x});
      expect_agreement(calling("conv_weight_gradient", attributes),
                       {random(y, bound_for(y.count() / weight_shape[0])), x, weight});
    }
  }
}

TEST_P(GpuConv, KeepsANanWithAndWithoutRelu) {
  std::vector<double> elements(64 * 16 * 16, 0.25);
  elements[17] = kNotANumber;
  for (const int64_t size : {1, 3}) {
    const Tensors inputs = {given({1, 64, 16, 16}, elements), random({64, 64, size, size}, 0.125),
                            random({64})};
    expect_agreement(calling("conv", {{"low", 0.0}}), inputs);
    expect_agreement(calling("conv"), inputs);
  }
}

TEST_P(GpuConv, RunsAResidualBlock) {
  const Program block = [](const Tensors& in) {
    const auto normalized = [&](const Tensor& y) {
      return strict().call("batch_norm", {y, in[3], in[4], in[4], in[5]});
    };
    const Tensor inner = strict().call("relu", {normalized(strict().call("conv", {in[0], in[1]}))});
    const Tensor outer = strict().call("conv", {inner, in[2]}, {{"pads", {1, 1, 1, 1}}});
    const Tensor sum = strict().call("relu", {strict().call("add", {normalized(outer), in[0]})});
    return calling("max_pool", {{"kernel", {2, 2}}})({sum});
  };
  expect_agreement(
      block, {random({2, 32, 12, 12}), random({32, 32, 1, 1}, 0.25), random({32, 32, 3, 3}, 0.1),
              random({32}), random({32}, 0.25), given({32}, std::vector(32, 1.5))});
}

std::vector<std::pair<Shape, Attributes>> pool_cases() {
  return {
      {{2, 3, 11}, {{"kernel", {3}}, {"dilations", {2}}, {"pads", {2, 1}}}},
      {{2, 16, 9, 10}, {{"kernel", {3, 3}}, {"strides", {2, 2}}, {"pads", {1, 1, 1, 1}}}},
      {{1, 5, 8, 7}, {{"kernel", {3, 2}}, {"strides", {2, 3}}, {"ceil_mode", true}}},
      {{1, 2, 4, 5, 6}, {{"kernel", {2, 2, 3}}}},
  };
}

TEST_AGAINST_CPU(GpuPool);

TEST_P(GpuPool, PoolsAndHasGradientsInBothLayouts) {
  for (const auto& [shape, window] : pool_cases()) {
    for (const bool last : {false, true}) {
      const Attributes attributes = with(window, {{"channels_last", last}});
      const Tensor x = random(last ? channels_last(shape) : shape);
      const Tensor upstream = random(strict().call("max_pool", {x}, attributes).shape());

      const Program with_indices = [&](const Tensors& in) {
        return strict().op("max_pool")(in, attributes, {.output_count = 2});
      };
      expect_agreement(with_indices, {x});
      expect_agreement(calling("max_pool_gradient", attributes), {upstream, x});

      for (const bool counted : {false, true}) {
        const Attributes mean = with(attributes, {{"count_padding", counted}});
        expect_agreement(calling("average_pool", mean), {x});
        expect_agreement(calling("average_pool_gradient", mean), {upstream, x});
      }
    }
  }
}

TEST_P(GpuPool, AveragesALongWindowWithoutDrift) {
  expect_agreement(calling("average_pool", {{"kernel", {60000}}}),
                   {given({1, 1, 60000}, std::vector(60000, 200.7))});
}

TEST_P(GpuPool, MaximumKeepsANanAndPicksTheFirstOfEquals) {
  const Attributes window = {{"kernel", {2}}};
  const Tensor x = given({1, 1, 5}, {1, kNotANumber, 3, 3, 2});
  expect_agreement(calling("max_pool", window), {x});
  expect_agreement(calling("max_pool_gradient", window), {random({1, 1, 4}), x});
}

}  // namespace
}  // namespace tenon::test
