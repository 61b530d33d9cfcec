// Which roundings of 16-bit floats a compiled graph keeps, and which it leaves out.
#include "cases.hpp"

namespace tenon::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

class Halves : public testing::TestWithParam<DType> {
 protected:
  static Tensor random(const Shape& shape, unsigned seed) { return noise(shape, seed, GetParam()); }
  static Tensor of(const Shape& shape, const Numbers& elements) {
    return tensor(GetParam(), shape, elements);
  }
  static Tensor in(DType dtype, const Tensor& x) { return op("cast", {x}, {{"dtype", dtype}}); }

  /// The distance from 1 to the next number.
  static double step() { return GetParam() == DType::float16 ? 0x1p-10 : 0x1p-7; }

  /// Checks that a program of weights and then inputs rounds only its result.
  static void expect_rounded_once(const std::function<Tensor(const Tensors&, const Tensor&)>& model,
                                  const Tensors& weights, const Tensor& x) {
    Tensors wide;
    for (const Tensor& weight : weights) {
      wide.push_back(in(DType::float64, weight));
    }
    const Program program = [&](const Tensors& given) { return Tensors{model(weights, given[0])}; };
    EXPECT_THAT(run_in(Mode::compiled, program, {x})[0],
                IsTensor(in(GetParam(), model(wide, in(DType::float64, x))), step()));

    const std::vector<std::string> steps = compiled_steps(program, {x});
    EXPECT_THAT(std::vector(steps.begin() + 1, steps.end() - 1), Not(Contains(HasSubstr("cast"))));
  }
};

INSTANTIATE_TEST_SUITE_P(, Halves, testing::Values(DType::float16, DType::bfloat16));

TEST_P(Halves, ProductsKeepTheirWeightsIn16Bits) {
  for (const int64_t rows : {1, 13}) {
    const Tensors weights = {random({600, 70}, 1), random({70}, 2), random({9, 70}, 3)};
    const auto model = [](const Tensors& own, const Tensor& x) {
      const Tensor hidden = op("gelu", {op("add", {op("matmul", {x, own[0]}), own[1]})});
      return op("matmul", {hidden, op("transpose", {own[2]})});
    };
    expect_rounded_once(model, weights, random({rows, 600}, 4));
    EXPECT_THAT(compiled_steps([&](const Tensors& x) { return Tensors{model(weights, x[0])}; },
                               {random({rows, 600}, 4)}),
                ElementsAre("cast", "widening_linear", "widening_linear", "cast"));
  }
}

TEST_P(Halves, AttentionIsRecognised) {
  const auto model = [](const Tensors& own, const Tensor& x) {
    const Tensor keys = op("transpose", {op("matmul", {x, own[0]})});
    const Tensor scores = op("divide", {op("matmul", {x, keys}), own[1]});
    return op("matmul", {op("softmax", {scores}), op("matmul", {x, own[2]})});
  };
  const Tensors weights = {random({8, 8}, 1), of({}, {3}), random({8, 8}, 2)};
  expect_rounded_once(model, weights, random({5, 8}, 3));
  EXPECT_THAT(compiled_steps([&](const Tensors& x) { return Tensors{model(weights, x[0])}; },
                             {random({5, 8}, 3)}),
              Contains(HasSubstr("attention")));
}

TEST_P(Halves, AttentionOnACacheIsRecognisedWithItsFactorAndItsGuard) {
  const Program attend = [](const Tensors& in) -> Tensors {
    const Tensor cache = op("broadcast_to", {in[1], list({1, 2, 6, 8})});
    const Tensor keys = op("transpose", {cache}, {{"axes", {0, 1, 3, 2}}});
    const Tensor scores = op("matmul", {in[0], op("multiply", {keys, of({}, {0.25})})});
    const Tensor weights = op("softmax", {scores});
    const Tensor guarded = op("where", {op("isnan", {weights}), of({}, {0}), weights});
    return {op("matmul", {guarded, op("broadcast_to", {in[2], list({1, 2, 6, 8})})})};
  };
  const Tensors inputs = {random({1, 2, 3, 8}, 1), random({1, 1, 6, 8}, 2),
                          random({1, 1, 6, 8}, 3)};
  EXPECT_THAT(compiled_steps(attend, inputs),
              ElementsAre("cast", "cast", "cast", HasSubstr("attention"), "cast"));
  EXPECT_THAT(run_in(Mode::compiled, attend, inputs)[0], IsTensor(attend(inputs)[0], 2 * step()));
}

TEST_P(Halves, NoConversionLiesBetweenConvolutions) {
  const auto model = [](const Tensors& own, const Tensor& x) {
    const Tensor normalized =
        op("batch_norm", {op("conv", {x, own[0]}), own[1], own[2], own[2], op("abs", {own[1]})});
    const Tensor hidden = op("relu", {normalized});
    return op("conv", {op("concat", {hidden, op("tanh", {hidden})}, {{"axis", 1}}), own[3]});
  };
  expect_rounded_once(
      model,
      {random({4, 3, 3, 3}, 1), of({4}, {1, -2, 0.5, 4}), random({4}, 2), random({1, 8, 1, 1}, 3)},
      random({1, 3, 6, 6}, 4));
}

TEST_P(Halves, WhatCanSeeARoundingGetsIt) {
  // The exact product is a quarter of a step above 1.
  const auto product = [](const Tensors& x) { return op("matmul", {x[0], of({2, 1}, {1, 1})}); };
  const auto excess = [](const Tensor& y) { return op("subtract", {y, of({}, {1})}); };
  const std::vector<Program> programs = {
      [&](const Tensors& x) -> Tensors { return {in(DType::float32, product(x))}; },
      [&](const Tensors& x) -> Tensors { return {op("equal", {product(x), of({}, {1})})}; },
      [&](const Tensors& x) -> Tensors { return {op("ceil", {product(x)})}; },
      [&](const Tensors& x) -> Tensors { return {op("fmod", {product(x), of({}, {1})})}; },
      [&](const Tensors& x) -> Tensors { return {product(x), excess(product(x))}; },
      [&](const Tensors& x) -> Tensors {
        return {op("sum", {product(x)}), in(DType::float32, product(x))};
      },
      [&](const Tensors& x) -> Tensors {
        const Tensor exact = op("sum", {in(DType::float32, x[0])}, {{"keepdims", true}});
        return {op("matmul", {op("concat", {in(GetParam(), exact), of({1, 1}, {1})}, {{"axis", 1}}),
                              of({2, 1}, {1, -1})})};
      },
  };
  for (const Program& program : programs) {
    const Tensors x = {of({1, 2}, {1, step() / 4})};
    const Tensors compiled = run_in(Mode::compiled, program, x);
    const Tensors expected = program(x);
    for (size_t output = 0; output < expected.size(); ++output) {
      EXPECT_THAT(compiled[output], IsTensor(expected[output]));
    }
  }
}

TEST_P(Halves, ArithmeticThatFollowsNoLayerRoundsEachStep) {
  const Program round_off = [](const Tensors& x) -> Tensors {
    const Tensor rounder = of({}, {1 / step()});
    return {op("subtract", {op("add", {x[0], rounder}), rounder})};
  };
  const Tensors x = {of({2}, {2.25, 6.5})};
  EXPECT_THAT(run_in(Mode::compiled, round_off, x)[0], IsTensor(of({2}, {2, 6})));

  const Program total = [&](const Tensors& given) { return Tensors{op("sum", round_off(given))}; };
  EXPECT_THAT(run_in(Mode::compiled, total, x)[0], IsTensor(of({}, {8})));
}

TEST(Float16, AnOverflowThatIsTestedForIsInfinite) {
  const Program overflows = [](const Tensors& x) -> Tensors {
    const Tensor y = op("matmul", {x[0], tensor(DType::float16, {1, 2}, {300, 200})});
    return {op("isinf", {y}), op("multiply", {y, tensor(DType::float16, {}, {0.5})})};
  };
  const Tensors results =
      run_in(Mode::compiled, overflows, {tensor(DType::float16, {1, 1}, {300})});
  EXPECT_THAT(results[0], IsTensor(flags({1, 2}, {1, 0})));
  EXPECT_THAT(results[1], IsTensor(tensor(DType::float16, {1, 2}, {kInf, 30000})));
}

TEST_P(Halves, CastsRoundToEvenInEveryLane) {
  const Numbers given = {1 + (step() / 2), 1 + (step() * 1.5), -0.0, kInf, kNaN, 3.4e38, -1e-42};
  const Numbers rounded = {1, 1 + (step() * 2), -0.0, kInf, kNaN, kInf, -0.0};
  const auto repeated = [](const Numbers& row) {
    return op("tile", {floats({7}, row), list({5})});
  };
  EXPECT_THAT(in(DType::float32, in(GetParam(), repeated(given))), IsTensor(repeated(rounded)));
}

}  // namespace
}  // namespace tenon::test
