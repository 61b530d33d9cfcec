#include <functional>
#include <string>

#include "cases.hpp"

namespace tenon::test {
namespace {

Tensor converted(const Tensor& x, DType dtype) {
  return runtime().call("cast", {x}, {{"dtype", dtype}});
}

/// What inference makes of sizes that are computed from those of a tensor of shape (N, 6).
PartialShape followed(const std::function<Tensor(const Tensor&)>& compute) {
  GraphBuilder builder(runtime());
  const Tensor x = builder.input("x", DType::float32, {"N", 6});
  builder.output("y", op("zeros", {compute(op("shape", {x}))}));
  return builder.finish().infer().outputs[0].shape;
}

PartialShape followed(const std::string& name, const Tensor& operand) {
  return followed([&](const Tensor& sizes) { return op(name, {sizes, operand}); });
}

TEST(ElementwiseContents, KeepSymbolsThroughArithmetic) {
  const auto there_and_back = [](const char* there, const char* back) {
    return followed([&](const Tensor& sizes) {
      return op(back, {op(there, {sizes, integer(4)}), integer(4)});
    });
  };
  EXPECT_EQ(there_and_back("add", "subtract"), PartialShape({"N", 6}));
  EXPECT_EQ(there_and_back("multiply", "floor_divide"), PartialShape({"N", 6}));
  EXPECT_EQ(there_and_back("multiply", "remainder"), PartialShape({0, 0}));
  EXPECT_EQ(there_and_back("multiply", "fmod"), PartialShape({0, 0}));
  EXPECT_EQ(followed("maximum", ints({2}, {0, 9})), PartialShape({"N", 9}));
  EXPECT_EQ(followed("minimum", ints({2}, {0, 9})), PartialShape({0, 6}));
}

TEST(ElementwiseContents, ResolveAnExportersTestForMinusOne) {
  const PartialShape shape = followed([](const Tensor& sizes) {
    const Tensor wanted = op("where", {runtime().tensor({true, false}), sizes, integer(-1)});
    return op("where", {op("equal", {wanted, integer(-1)}), integer(1), wanted});
  });
  EXPECT_EQ(shape, PartialShape({"N", 1}));
}

TEST(ElementwiseContents, DecideOnlyWhatHoldsForEverySize) {
  const auto truth = [](const std::string& name, int64_t bound) {
    return followed([&](const Tensor& sizes) {
      return converted(op(name, {sizes, integer(bound)}), DType::int64);
    });
  };
  EXPECT_EQ(truth("greater_equal", 0), PartialShape({1, 1}));
  EXPECT_EQ(truth("less", 0), PartialShape({0, 0}));
  EXPECT_FALSE(truth("greater", 0).sizes()[0].is_known());

  const auto logic = [](const std::string& name, bool flag) {
    return followed([&](const Tensor& sizes) {
      const Tensor result = op(name, {converted(sizes, DType::boolean), runtime().tensor(flag)});
      return converted(result, DType::int64);
    });
  };
  EXPECT_EQ(logic("logical_and", false), PartialShape({0, 0}));
  EXPECT_EQ(logic("logical_or", true), PartialShape({1, 1}));
  EXPECT_FALSE(logic("logical_xor", true).sizes()[0].is_known());
}

TEST(ElementwiseContents, AgreeWithTheKernelsOnZeroDivisorsAndWrapping) {
  EXPECT_EQ(followed("floor_divide", integer(0)), PartialShape({0, 0}));
  EXPECT_FALSE(followed("multiply", integer(INT64_MAX)).sizes()[1].is_known());

  const PartialShape own_quotient =
      followed([](const Tensor& sizes) { return op("floor_divide", {sizes, sizes}); });
  EXPECT_FALSE(own_quotient.sizes()[0].is_known());
  EXPECT_EQ(own_quotient.sizes()[1], Size(1));

  const PartialShape narrowed =
      followed([](const Tensor& sizes) { return converted(sizes, DType::uint8); });
  EXPECT_NE(narrowed.sizes()[0], Size("N"));
  EXPECT_EQ(narrowed.sizes()[1], Size(6));
}

TEST(ElementwiseRewrites, DropCallsThatChangeNothing) {
  const Program program = [](const Tensors& in) -> Tensors {
    const Tensor scaled = op("divide", {op("multiply", {scalar(1), in[0]}), scalar(1)});
    const Tensor chosen = op("where", {runtime().tensor({false, false}), scalar(7), scaled});
    return {op("exp", {converted(chosen, DType::float32)})};
  };
  EXPECT_THAT(compiled_steps(program, {counting({3, 2})}), testing::ElementsAre("exp"));
}

TEST(ElementwiseRewrites, KeepCallsThatBroadcastOrChoose) {
  const Program program = [](const Tensors& in) -> Tensors {
    return {op("multiply", {in[0], floats({1, 1}, {1})}),
            op("where", {tensor(DType::boolean, {2, 1}, {1, 1}), in[0], scalar(7)}),
            op("where", {runtime().tensor({false, true}), in[0], scalar(7)})};
  };
  EXPECT_THAT(
      run_in(Mode::compiled, program, {counting({2})}),
      testing::ElementsAre(IsTensor(counting({1, 2})), IsTensor(floats({2, 2}, {0, 1, 0, 1})),
                           IsTensor(floats({2}, {7, 1}))));
}

}  // namespace
}  // namespace tenon::test
