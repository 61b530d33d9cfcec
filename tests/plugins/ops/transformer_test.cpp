// The operators of a transformer block, and the rewrites that find them written out.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "cases.hpp"

namespace tenon::test {
namespace {

Tensor in_dtype(DType dtype, const Tensor& x) { return op("cast", {x}, {{"dtype", dtype}}); }

Tensor plus(const Tensor& x, float number) { return op("add", {x, scalar(number)}); }

Tensor times(const Tensor& x, float number) { return op("multiply", {x, scalar(number)}); }

Tensor over_axis(const char* reduction, const Tensor& x, int64_t axis = -1) {
  return op(reduction, {x, list({axis})}, {{"keepdims", true}});
}

Tensor written_layer_norm(const Tensor& x, int64_t axis = -1) {
  const Tensor centred = op("subtract", {x, over_axis("mean", x, axis)});
  const Tensor variance = over_axis("mean", op("power", {centred, scalar(2)}), axis);
  return op("divide", {centred, op("sqrt", {plus(variance, 1e-5F)})});
}

Tensor heads_first(const Tensor& x) { return op("transpose", {x}, {{"axes", {0, 2, 1, 3}}}); }

/// Takes a query, key, value and mask, as `attention` does.
Tensor written_attention(const Tensors& in, float scale) {
  const Tensor keys = op("transpose", {in[1]}, {{"axes", {0, 2, 3, 1}}});
  const Tensor scores = times(op("matmul", {heads_first(in[0]), keys}), scale);
  const Tensor weights = op("softmax", {op("add", {scores, in[3]})});
  return heads_first(op("matmul", {weights, heads_first(in[2])}));
}

TEST(Softmax, MatchesItsDefinitionAlongAnyAxis) {
  for (const Shape& shape : {Shape{3, 5, 7}, {2, 70, 300}, {1, 1, 1030}}) {
    for (const int64_t axis : {0, 1, -1}) {
      const Tensor x = times(noise(shape), 10);
      const Tensor powers = op("exp", {in_dtype(DType::float64, x)});
      const Tensor exact = op("divide", {powers, over_axis("sum", powers, axis)});
      const Attributes along = {{"axis", axis}};
      expect_results({{"softmax", {x}, in_dtype(DType::float32, exact), along},
                      {"log_softmax", {x}, in_dtype(DType::float32, op("log", {exact})), along}},
                     2e-6);
    }
  }
}

TEST(Softmax, DoesNotOverflowAndKeepsNaNToItsRow) {
  const Tensor x = floats({4, 2}, {1e30, 1e30, -kInf, 0, kNaN, 0, -kInf, -kInf});
  const Tensor y = floats({4, 2}, {0.5, 0.5, 0, 1, kNaN, kNaN, kNaN, kNaN});
  expect_results({{"softmax", {x}, y},
                  {"softmax", {op("transpose", {x})}, op("transpose", {y}), {{"axis", 0}}}});
}

TEST(LayerNorm, MatchesItsDefinitionFarFromZero) {
  for (const int64_t length : {1, 7, 32, 389}) {
    const Tensor x = plus(noise({5, length}), 100);
    const Tensor scale = noise({length}, 1);
    const Tensor bias = noise({length}, 2);
    const Tensor exact = in_dtype(DType::float32, written_layer_norm(in_dtype(DType::float64, x)));
    expect_results(
        {{"layer_norm", {x}, exact},
         {"layer_norm", {x, scale, bias}, op("add", {op("multiply", {exact, scale}), bias})}},
        1e-4);
  }
}

TEST(Attention, MatchesItsDefinitionForEveryFormOfMask) {
  for (const Shape& mask : {Shape{2, 1, 1, 21}, {55, 21}, {2, 3, 55, 1}}) {
    const Tensors inputs = {noise({2, 55, 3, 16}, 1), noise({2, 21, 3, 16}, 2),
                            noise({2, 21, 3, 19}, 3), noise(mask, 4)};
    expect_results({{"attention", inputs, written_attention(inputs, 0.25)}}, 1e-5);
  }
}

TEST(Attention, GivesAFullyMaskedQueryNaNOrZeros) {
  const Tensor x = counting({1, 2, 1, 1});
  const Tensors inputs = {x, x, x, floats({2, 2}, {-kInf, -kInf, -kInf, 0})};
  expect_results({
      {"attention", inputs, floats({1, 2, 1, 1}, {kNaN, 1})},
      {"attention", inputs, x, {{"zero_masked_rows", true}}},
      {"attention", {x, counting({1, 0, 1, 1}), counting({1, 0, 1, 1})}, times(x, 0)},
  });
}

TEST(TransformerRewrites, FindAttention) {
  const Tensor x = noise({2, 9, 3, 8});
  const Program program = [](const Tensors& in) { return Tensors{written_attention(in, 0.3F)}; };
  expect_steps(program, {x, noise(x.shape(), 1), noise(x.shape(), 2), noise({9})}, {"attention"});
}

TEST(TransformerRewrites, FindALayerNormOverTrailingAxesAlone) {
  const Program trailing = [](const Tensors& in) -> Tensors {
    return {op("add", {op("multiply", {written_layer_norm(in[0]), noise({6}, 1)}), noise({6}, 2)})};
  };
  expect_steps(trailing, {noise({6, 6})}, {"layer_norm"});

  const Program leading = [](const Tensors& in) { return Tensors{written_layer_norm(in[0], 0)}; };
  EXPECT_THAT(compiled_steps(leading, {noise({6, 6})}),
              testing::Not(testing::Contains("layer_norm")));
}

TEST(TransformerRewrites, FindGeluOnlyByItsTrueCoefficients) {
  const auto gated = [](const Tensor& x, const Tensor& curve) {
    return Tensors{op("multiply", {times(x, 0.5), plus(curve, 1)})};
  };
  const auto with_cubic = [&](float coefficient) -> Program {
    return [=](const Tensors& in) {
      const Tensor cubic = times(op("power", {in[0], scalar(3)}), coefficient);
      return gated(in[0], op("tanh", {times(op("add", {in[0], cubic}), 0.7978846F)}));
    };
  };
  const Program with_erf = [&](const Tensors& in) {
    return gated(in[0], op("erf", {op("divide", {in[0], scalar(std::numbers::sqrt2_v<float>)})}));
  };

  const Tensors x = {times(noise({100}), 5)};
  expect_steps(with_erf, x, {"gelu"});
  expect_steps(with_erf, {floats({3}, {-kInf, kInf, kNaN})}, {"gelu"});
  expect_steps(with_cubic(0.044715F), x, {"gelu"});
  expect_steps(with_cubic(0.045F), x, {"power+multiply+add+multiply+tanh+multiply+add+multiply"});
}

}  // namespace
}  // namespace tenon::test
