#include <cmath>
#include <cstdint>
#include <vector>

#include "cases.hpp"

namespace tenon::test {
namespace {

TEST_EVERY_MODE(Filled);

TEST_P(Filled, RepeatsAValueOfAnyDType) {
  for (const DType dtype : sdk::kDTypes) {
    const Tensor shape = ints({2}, {2, 3});
    EXPECT_THAT(call("full", {shape, tensor(dtype, {}, {7})}),
                IsTensor(tensor(dtype, {2, 3}, std::vector<double>(6, 7))));
    EXPECT_THAT(call("ones", {shape}, {{"dtype", dtype}}),
                IsTensor(tensor(dtype, {2, 3}, std::vector<double>(6, 1))));
  }
}

TEST_P(Filled, MakesScalarsVectorsAndEmptyTensors) {
  EXPECT_THAT(call("zeros", {ints({0}, {})}), IsTensor(scalar(0)));
  EXPECT_THAT(call("zeros", {integer(2)}), IsTensor(floats({2}, {0, 0})));
  EXPECT_THAT(call("zeros", {ints({2}, {3, 0})}), IsTensor(floats({3, 0}, {})));
  EXPECT_THAT(call("ones", {integer(100001)}).to_vector<float>(), testing::Each(1));
}

TEST_P(Filled, TakesTheShapeAndDTypeOfAnotherTensor) {
  EXPECT_THAT(call("zeros_like", {scalar(5)}), IsTensor(scalar(0)));
  EXPECT_THAT(call("ones_like", {ints({1, 2}, {8, 9})}), IsTensor(ints({1, 2}, {1, 1})));
  EXPECT_THAT(call("ones_like", {counting({0, 2})}, {{"dtype", DType::int64}}),
              IsTensor(ints({0, 2}, {})));
}

TEST_P(Filled, RejectsWhatIsNoShapeOrNoValue) {
  EXPECT_THAT(([] { call("zeros", {ints({2}, {2, -1})}); }), Rejects("cannot be negative"));
  EXPECT_THAT(([] { call("zeros", {ints({1, 1}, {2})}); }), Rejects("has rank 2"));
  EXPECT_THAT(([] { call("zeros", {counting({33}, DType::int64)}); }), Rejects("limit of 32"));
  EXPECT_THAT(([] { call("full", {integer(2), counting({2})}); }), Rejects("must have rank 0"));
}

TEST(FilledGradient, SumsWhatArrives) {
  const Operator full = runtime().op("full");
  const Tensors inputs = {integer(4), scalar(9)};
  const Tensors gradients =
      full.gradient({.inputs = inputs, .attributes = {}, .outputs = full(inputs)},
                    Tensors{counting({4})}, {false, true});
  EXPECT_THAT(gradients[1], IsTensor(scalar(6)));
}

TEST_EVERY_MODE(Arange);

TEST_P(Arange, CountsUpOrDownInAnyDType) {
  for (const DType dtype : sdk::kDTypes) {
    const auto number = [dtype](double value) { return tensor(dtype, {}, {value}); };
    if (sdk::kNumbers.contains(dtype)) {
      EXPECT_THAT(call("arange", {number(2), number(9), number(3)}),
                  IsTensor(tensor(dtype, {3}, {2, 5, 8})));
      EXPECT_THAT(call("arange", {number(9), number(2), number(3)}),
                  IsTensor(counting({0}, dtype)));
    }
    if ((sdk::kSigned | sdk::kFloats).contains(dtype)) {
      EXPECT_THAT(call("arange", {number(2), number(-4), number(-3)}),
                  IsTensor(tensor(dtype, {2}, {2, -1})));
    }
  }
}

TEST_P(Arange, PromotesItsInputs) {
  EXPECT_THAT(call("arange", {integer(0), integer(1), scalar(0.25)}),
              IsTensor(floats({4}, {0, 0.25, 0.5, 0.75})));
}

TEST_P(Arange, SpansAllOfInt64) {
  EXPECT_THAT(call("arange", {integer(INT64_MIN), integer(INT64_MAX), integer(INT64_MAX)}),
              IsTensor(ints({3}, {INT64_MIN, -1, INT64_MAX - 1})));
}

TEST_P(Arange, RejectsRangesWithNoEnd) {
  EXPECT_THAT(([] { call("arange", {integer(0), integer(1), integer(0)}); }),
              Rejects("cannot be 0"));
  EXPECT_THAT(([] { call("arange", {scalar(0), scalar(NAN), scalar(1)}); }), Rejects("finite"));
  EXPECT_THAT(([] { call("arange", {scalar(0), scalar(1e30F), scalar(1)}); }), Rejects("64 bits"));
  EXPECT_THAT(([] { call("arange", {integer(INT64_MIN), integer(INT64_MAX), integer(1)}); }),
              Rejects("64 bits"));
}

TEST(CreationInference, KeepsASymbolicLength) {
  GraphBuilder builder(runtime());
  const Tensor sizes = runtime().call("shape", {builder.input("x", DType::float32, {"N"})});
  const Tensor length = runtime().call("squeeze", {sizes});
  builder.output("range", runtime().call("arange", {integer(0), length, integer(1)}));
  builder.output("ones", runtime().call("ones", {sizes}));

  const Inference inference = builder.finish().infer();
  EXPECT_EQ(inference.outputs[0].shape, PartialShape({"N"}));
  EXPECT_EQ(inference.outputs[1].shape, PartialShape({"N"}));
}

TEST(CreationInference, KnowsTheElementsOfSmallIntegerTensors) {
  GraphBuilder builder(runtime());
  const Tensor two = builder.constant(integer(2));
  const auto shaped_by = [&](const std::string& name, const Tensors& inputs) {
    builder.output(name, runtime().call("zeros", {runtime().call(name, inputs)}));
  };
  shaped_by("arange", {two, integer(9), integer(3)});
  shaped_by("full", {two, integer(4)});
  shaped_by("ones_like", {builder.input("x", DType::int64, {3})});

  const Inference inference = builder.finish().infer();
  EXPECT_EQ(inference.outputs[0].shape, PartialShape({2, 5, 8}));
  EXPECT_EQ(inference.outputs[1].shape, PartialShape({4, 4}));
  EXPECT_EQ(inference.outputs[2].shape, PartialShape({1, 1, 1}));
}

}  // namespace
}  // namespace tenon::test
