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

/// Each head of keys or values twice in a row, as exporters write it.
Tensor repeated_heads(const Tensor& x) {
  const Tensor twice =
      op("broadcast_to", {op("expand_dims", {x}, {{"axes", {3}}}), list({2, 300, 2, 2, 20})});
  return op("reshape", {twice, list({2, 300, 4, 20})});
}

Tensors sharing_operands(int64_t queries) {
  return {noise({2, queries, 4, 20}, 1), noise({2, 300, 2, 20}, 2), noise({2, 300, 2, 20}, 3)};
}

/// `hidden` where a key lies outside its query's span, and otherwise 0.
Tensor span_mask(const Tensor& starts, const Tensor& stops, float hidden) {
  const Tensor places = counting({300}, DType::int64);
  const auto column = [](const Tensor& x) { return op("expand_dims", {x}, {{"axes", {1}}}); };
  const Tensor is_within = op("logical_and", {op("greater_equal", {places, column(starts)}),
                                              op("less", {places, column(stops)})});
  return op("where", {is_within, scalar(0), scalar(hidden)});
}

TEST(MaskedAttention, SharesHeadsAndKeepsToSpans) {
  for (const int64_t queries : {1, 2, 100}) {
    const Tensors in = sharing_operands(queries);
    const Tensor starts = op("add", {counting({queries}, DType::int64), integer(70)});
    const Tensor stops = op("add", {starts, integer(120)});
    const Tensor bias = noise({4, 1, 300}, 4);
    const Tensor expected = written_attention({in[0], repeated_heads(in[1]), repeated_heads(in[2]),
                                               op("add", {bias, span_mask(starts, stops, -kInf)})},
                                              0.5);
    EXPECT_THAT(op("masked_attention", {in[0], in[1], in[2], bias, {}, {}, starts, stops},
                   {{"scale", 0.5}}),
                IsTensor(expected, 1e-5));
  }
}

TEST(Attention, LeavesOutHiddenKeysOnlyIfTheyCannotMatter) {
  const Tensor stops = op("add", {counting({60}, DType::int64), integer(10)});
  const Tensor is_last =
      op("reshape", {op("equal", {counting({300}), scalar(299)}), list({300, 1, 1})});
  for (const float hidden : {-20.0F, -1e4F, -3e38F}) {
    for (const float last : {1.0F, 3e4F, NAN}) {
      for (const int operand : {1, 2}) {
        Tensors in = {noise({1, 60, 1, 8}, 1), noise({1, 300, 1, 8}, 2), noise({1, 300, 1, 8}, 3),
                      span_mask(list({0}), stops, hidden)};
        in[operand] = op("where", {is_last, scalar(last), in[operand]});
        EXPECT_THAT(op("attention", in, {{"scale", 0.5}}),
                    IsTensor(written_attention(in, 0.5), 2e-3));
      }
    }
  }
}

TEST(Attention, GivesOneQueryWithNoKeyInViewNaNOrZeros) {
  const Tensor keys = noise({1, 200, 1, 4});
  const Tensors inputs = {noise({1, 1, 1, 4}), keys, keys, floats({1}, {-kInf})};
  expect_results({
      {"attention", inputs, floats({1, 1, 1, 4}, {kNaN, kNaN, kNaN, kNaN})},
      {"attention", inputs, floats({1, 1, 1, 4}, {0, 0, 0, 0}), {{"zero_masked_rows", true}}},
  });
}

TEST(TransformerRewrites, ReadRepeatedHeadsWhereTheyLie) {
  const Program program = [](const Tensors& in) {
    return Tensors{
        written_attention({in[0], repeated_heads(in[1]), repeated_heads(in[2]), in[3]}, 0.3F)};
  };
  for (const int64_t queries : {1, 7}) {
    Tensors inputs = sharing_operands(queries);
    inputs.push_back(noise({300}));
    expect_steps(program, inputs, {"masked_attention"});
  }
}

TEST(TransformerRewrites, FindAttentionHoweverItIsMasked) {
  using Masking = std::function<Tensor(const Tensor& scores, const Tensor& flags)>;
  const auto where = [](const Tensor& flags, const Tensor& chosen, const Tensor& other) {
    return op("where", {flags, chosen, other});
  };
  const auto softmax = [](const Tensor& x) { return op("softmax", {x}); };
  const Masking maskings[] = {
      [&](auto& x, auto& flags) { return softmax(where(flags, times(x, 0.2F), scalar(-1e9))); },
      [&](auto& x, auto& flags) { return softmax(times(where(flags, scalar(-kInf), x), 0.2F)); },
      [&](auto& x, auto& flags) {
        return softmax(op("subtract", {where(flags, x, scalar(-3)), noise({9})}));
      },
      [&](auto& x, auto& flags) {
        const Tensor causal = op("less_equal", {counting({9}), counting({9, 1})});
        return softmax(where(flags, scalar(-5), where(causal, x, scalar(-7))));
      },
      [&](auto& x, auto& flags) {
        return where(flags, scalar(0), softmax(where(flags, scalar(-3e38), x)));
      },
      [&](auto& x, auto& flags) {
        const Tensor kept = where(flags, scalar(1), scalar(0));
        return softmax(op("add", {op("multiply", {times(x, 0.2F), kept}),
                                  times(op("subtract", {scalar(1), kept}), -1e4F)}));
      },
      [&](auto& x, auto& flags) {
        return softmax(where(flags, op("multiply", {noise({3, 1, 1}), x}), scalar(-9)));
      },
      [&](auto& x, auto& flags) {
        const Tensor masked = where(flags, op("reshape", {x, list({2, 3, 9, 9})}), scalar(-1e9));
        return op("reshape",
                  {softmax(op("reshape", {masked, list({6, 9, 9})})), list({2, 3, 9, 9})});
      },
  };

  const Tensor flags = op("less", {counting({2, 1, 1, 9}), scalar(6)});
  for (const Masking& masking : maskings) {
    const Program program = [&](const Tensors& in) {
      const Tensor scores =
          op("matmul", {in[0], op("transpose", {in[1]}, {{"axes", {0, 1, 3, 2}}})});
      return Tensors{op("matmul", {masking(scores, in[2]), in[1]})};
    };
    const Tensors inputs = {noise({2, 3, 9, 8}, 1), noise({2, 3, 9, 8}, 2), flags};
    EXPECT_THAT(compiled_steps(program, inputs), testing::Contains("masked_attention"));
    EXPECT_THAT(run_in(Mode::compiled, program, inputs)[0], IsTensor(program(inputs)[0], 1e-5));
  }
}

TEST(TransformerRewrites, FindARootMeanSquareNorm) {
  const auto root_of = [](const Tensor& x) {
    return op("sqrt", {plus(over_axis("mean", op("power", {x, scalar(2)})), 1e-5F)});
  };
  const Program as_product = [&](const Tensors& in) -> Tensors {
    return {op("multiply",
               {noise({6}, 1), op("multiply", {in[0], op("reciprocal", {root_of(in[0])})})})};
  };
  const Program as_quotient = [&](const Tensors& in) -> Tensors {
    return {op("divide", {in[0], root_of(in[0])})};
  };
  expect_steps(as_product, {noise({4, 6})}, {"rms_norm"});
  expect_steps(as_quotient, {noise({4, 6})}, {"rms_norm"});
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
