#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

#include "cases.hpp"

namespace tenon::test {
namespace {

Tensor vector_of(DType dtype, const Numbers& elements) {
  return tensor(dtype, std::ssize(elements), elements);
}

/// The elements repeated, so that they fill whole vectors and leave a tail.
Tensor repeated(DType dtype, const Numbers& elements) {
  Numbers many(301);
  for (size_t index = 0; index < many.size(); ++index) {
    many[index] = elements[index % elements.size()];
  }
  return vector_of(dtype, many);
}

class Elementwise : public EveryMode {
 protected:
  /// Checks one call in each of `dtypes`. The result has that dtype too, unless `result` is given.
  static void expect(const std::string& op, sdk::DTypeSet dtypes,
                     const std::vector<Numbers>& inputs, const Numbers& expected,
                     DType result = DType::unknown) {
    for (const DType dtype : sdk::kDTypes) {
      if (dtypes.contains(dtype)) {
        Tensors operands;
        for (const Numbers& input : inputs) {
          operands.push_back(repeated(dtype, input));
        }
        EXPECT_THAT(call(op, operands),
                    IsTensor(repeated(result == DType::unknown ? dtype : result, expected)))
            << op << " of " << name_of(dtype);
      }
    }
  }

  static Tensor cast(const Tensor& x, DType dtype) { return call("cast", {x}, {{"dtype", dtype}}); }
};

INSTANTIATE_TEST_SUITE_P(, Elementwise, every_mode(), mode_name);

TEST_P(Elementwise, DoesArithmeticInEveryDType) {
  const Numbers x = {7, 9, 4};
  const Numbers y = {2, 3, 4};
  expect("add", sdk::kNumbers, {x, y}, {9, 12, 8});
  expect("subtract", sdk::kNumbers, {x, y}, {5, 6, 0});
  expect("multiply", sdk::kNumbers, {x, y}, {14, 27, 16});
  expect("divide", sdk::kFloats, {x, y}, {3.5, 3, 1});
  expect("divide", sdk::kIntegers, {x, y}, {3.5, 3, 1}, DType::float32);
  expect("power", sdk::kNumbers, {y, {5, 0, 3}}, {32, 1, 64});
  expect("square", sdk::kNumbers, {x}, {49, 81, 16});
  expect("reciprocal", sdk::kFloats, {{2, -0.25, 0}}, {0.5, -4, kInf});
  expect("sqrt", sdk::kFloats, {{4, -1, kInf}}, {2, kNaN, kInf});
}

TEST_P(Elementwise, HandlesSigns) {
  const sdk::DTypeSet with_sign = sdk::kSigned | sdk::kFloats;
  expect("negative", with_sign, {{-3, 0, 5}}, {3, 0, -5});
  expect("abs", with_sign, {{-3, 0, 5}}, {3, 0, 5});
  expect("sign", with_sign, {{-3, 0, 5}}, {-1, 0, 1});
  expect("relu", with_sign, {{-3, 0, 5}}, {0, 0, 5});
  expect("abs", sdk::kUnsigned, {{0, 200}}, {0, 200});
  expect("sign", sdk::kUnsigned, {{0, 200}}, {0, 1});
}

TEST_P(Elementwise, WrapsIntegers) {
  expect("add", DType::int32, {{INT32_MAX}, {1}}, {INT32_MIN});
  expect("subtract", DType::uint8, {{0}, {1}}, {255});
  expect("multiply", DType::uint16, {{65535}, {65535}}, {1});
  expect("negative", DType::int64, {{-0x1p63}}, {-0x1p63});
  expect("abs", DType::int8, {{-128}}, {-128});
  expect("power", DType::int8, {{2, 3}, {7, 5}}, {-128, -13});
}

TEST_P(Elementwise, DividesAsPythonDoes) {
  const sdk::DTypeSet with_sign = sdk::kSigned | sdk::kFloats;
  const Numbers x = {7, -7, 7, -7, -6};
  const Numbers y = {2, 2, -2, -2, 3};
  expect("floor_divide", with_sign, {x, y}, {3, -4, -4, 3, -2});
  expect("remainder", with_sign, {x, y}, {1, 1, -1, -1, 0});
  expect("fmod", with_sign, {x, y}, {1, -1, 1, -1, 0});
  expect("floor_divide", sdk::kUnsigned, {{255, 7}, {255, 2}}, {1, 3});
  expect("floor_divide", DType::float32 | DType::float64, {{1, -1, 1, 0}, {0.1, kInf, 0, 0}},
         {9, -1, kInf, kNaN});
  expect("remainder", sdk::kFloats, {{1, -1, 1}, {kInf, kInf, 0}}, {1, kInf, kNaN});
}

TEST_P(Elementwise, NeverTrapsOnAnIntegerDivision) {
  for (const char* op : {"floor_divide", "remainder", "fmod"}) {
    expect(op, sdk::kIntegers, {{5, 0}, {0, 0}}, {0, 0});
  }
  expect("floor_divide", DType::int32, {{INT32_MIN}, {-1}}, {INT32_MIN});
  expect("floor_divide", DType::int64, {{-0x1p63}, {-1}}, {-0x1p63});
  expect("remainder", DType::int64, {{-0x1p63}, {-1}}, {0});
  expect("fmod", DType::int32, {{INT32_MIN}, {-1}}, {0});
}

TEST_P(Elementwise, RaisesIntegersExactly) {
  EXPECT_THAT(call("power", {ints({}, {3}), ints({}, {39})}),
              IsTensor(ints({}, {4052555153018976267})));
  expect("power", sdk::kSigned, {{2, 1, -1, -1, 0}, {-1, -5, -3, -4, -1}}, {0, 1, -1, 1, 0});
}

TEST_P(Elementwise, RaisesFloatsToOneExponentOrMany) {
  const Numbers x = {-2, 0.5, 0, -kInf, kNaN};
  expect("power", sdk::kFloats, {x, {2}}, {4, 0.25, 0, kInf, kNaN});
  expect("power", sdk::kFloats, {x, {3}}, {-8, 0.125, 0, -kInf, kNaN});
  expect("power", sdk::kFloats, {x, {4}}, {16, 0.0625, 0, kInf, kNaN});
  expect("power", sdk::kFloats, {x, {-1}}, {-0.5, 2, kInf, 0, kNaN});
  expect("power", sdk::kFloats, {x, {2, -2, 0, 0.5, 0}}, {4, 4, 1, kInf, 1});
}

TEST_P(Elementwise, RoundsHalvesToEven) {
  const Numbers x = {-2.5, -0.25, 0.5, 1.5, 2.75, 4096, kInf, kNaN};
  expect("round", sdk::kFloats, {x}, {-2, 0, 0, 2, 3, 4096, kInf, kNaN});
  expect("floor", sdk::kFloats, {x}, {-3, -1, 0, 1, 2, 4096, kInf, kNaN});
  expect("ceil", sdk::kFloats, {x}, {-2, 0, 1, 2, 3, 4096, kInf, kNaN});
  expect("round", sdk::kIntegers, {{3, 100}}, {3, 100});
}

TEST_P(Elementwise, PropagatesNaNThroughExtremes) {
  expect("maximum", sdk::kAllDTypes, {{0, 1, 0}, {1, 0, 0}}, {1, 1, 0});
  expect("minimum", sdk::kAllDTypes, {{0, 1, 1}, {1, 0, 1}}, {0, 0, 1});
  expect("clip", sdk::kNumbers, {{1, 5, 9, 5}, {2, 2, 2, 8}, {7, 7, 7, 3}}, {2, 5, 7, 3});

  expect("maximum", sdk::kFloats, {{kNaN, 1}, {1, kNaN}}, {kNaN});
  expect("minimum", sdk::kFloats, {{kNaN, 1}, {1, kNaN}}, {kNaN});
  expect("clip", sdk::kFloats, {{kNaN, 1, 1}, {0, kNaN, 0}, {2, 2, kNaN}}, {kNaN});
  expect("relu", sdk::kFloats, {{kNaN}}, {kNaN});
  expect("sign", sdk::kFloats, {{kNaN}}, {kNaN});
}

TEST_P(Elementwise, ComparesEveryDTypeAndNaNWithNothing) {
  const std::vector<std::pair<std::string, Numbers>> cases = {
      {"equal", {0, 1, 0}},      {"not_equal", {1, 0, 1}}, {"less", {1, 0, 0}},
      {"less_equal", {1, 1, 0}}, {"greater", {0, 0, 1}},   {"greater_equal", {0, 1, 1}}};
  for (const auto& [op, expected] : cases) {
    expect(op, sdk::kAllDTypes, {{0, 1, 1}, {1, 1, 0}}, expected, DType::boolean);
    expect(op, sdk::kFloats, {{kNaN, 1, kNaN}, {1, kNaN, kNaN}}, {op == "not_equal" ? 1.0 : 0.0},
           DType::boolean);
  }

  expect("isnan", sdk::kFloats, {{1, kNaN, kInf, -kInf}}, {0, 1, 0, 0}, DType::boolean);
  expect("isinf", sdk::kFloats, {{1, kNaN, kInf, -kInf}}, {0, 0, 1, 1}, DType::boolean);
  expect("isinf", DType::uint64, {{0x1p63}}, {0}, DType::boolean);
}

TEST_P(Elementwise, TakesAnythingButZeroAsTrue) {
  const Numbers x = {0, 0, 2, 4};
  const Numbers y = {0, 1, 0, 3};
  expect("logical_and", sdk::kAllDTypes, {x, y}, {0, 0, 0, 1}, DType::boolean);
  expect("logical_or", sdk::kAllDTypes, {x, y}, {0, 1, 1, 1}, DType::boolean);
  expect("logical_xor", sdk::kAllDTypes, {x, y}, {0, 1, 1, 0}, DType::boolean);
  expect("logical_not", sdk::kAllDTypes, {x}, {1, 1, 0, 0}, DType::boolean);
  expect("add", DType::boolean, {x, y}, {0, 1, 1, 1});
  expect("multiply", DType::boolean, {x, y}, {0, 0, 0, 1});

  const Tensor yes = runtime().tensor(true);
  EXPECT_THAT(([&] { call("subtract", {yes, yes}); }), Rejects("use logical_xor"));
}

TEST_P(Elementwise, PromotesAndBroadcasts) {
  EXPECT_THAT(
      call("add", {tensor(DType::uint8, {2, 1}, {200, 100}), vector_of(DType::int8, {-1, 1})}),
      IsTensor(tensor(DType::int16, {2, 2}, {199, 201, 99, 101})));
  EXPECT_THAT(call("add", {scalar(1), scalar(2)}), IsTensor(scalar(3)));
  EXPECT_THAT(call("add", {floats({3, 0}, {}), counting({3, 1})}), IsTensor(floats({3, 0}, {})));
  EXPECT_THAT(([] { call("add", {counting({2}), counting({3})}); }), Rejects("do not broadcast"));
}

TEST_P(Elementwise, ChoosesWithWhere) {
  const Tensor condition = tensor(DType::boolean, {2, 1}, {1, 0});
  for (const DType dtype : sdk::kDTypes) {
    EXPECT_THAT(call("where", {condition, vector_of(dtype, {1, 2}), tensor(dtype, {}, {0})}),
                IsTensor(tensor(dtype, {2, 2}, {1, 2, 0, 0})));
  }
  EXPECT_THAT(call("where", {condition, ints({}, {1}), scalar(0.5)}),
              IsTensor(floats({2, 1}, {1, 0.5})));
}

TEST_P(Elementwise, CastsBetweenEveryPairOfDTypes) {
  for (const DType from : sdk::kDTypes) {
    const Numbers elements = from == DType::boolean ? Numbers{0, 1} : Numbers{0, 1, 100};
    for (const DType to : sdk::kDTypes) {
      EXPECT_THAT(cast(repeated(from, elements), to), IsTensor(repeated(to, elements)));
    }
  }
  EXPECT_THAT(cast(vector_of(DType::int8, {-1}), DType::int64), IsTensor(ints({1}, {-1})));
  EXPECT_THAT(cast(ints({2}, {257, -1}), DType::uint8),
              IsTensor(vector_of(DType::uint8, {1, 255})));
}

TEST_P(Elementwise, CastsFloatsToIntegersByTruncatingAndSaturating) {
  for (const DType from : {DType::bfloat16, DType::float32, DType::float64}) {
    const Tensor x = vector_of(from, {2.75, -2.75, 0x1p63, -1e30, kInf, kNaN});
    EXPECT_THAT(cast(x, DType::uint8), IsTensor(vector_of(DType::uint8, {2, 0, 255, 0, 255, 0})));
    EXPECT_THAT(cast(x, DType::int32),
                IsTensor(vector_of(DType::int32, {2, -2, INT32_MAX, INT32_MIN, INT32_MAX, 0})));
    EXPECT_THAT(cast(x, DType::int64),
                IsTensor(ints({6}, {2, -2, INT64_MAX, INT64_MIN, INT64_MAX, 0})));
    EXPECT_THAT(cast(x, DType::boolean), IsTensor(vector_of(DType::boolean, Numbers(6, 1))));
  }
}

TEST_P(Elementwise, GivesTheLimitsAtInfinity) {
  const Numbers ends = {-kInf, kInf, kNaN, 0};
  expect("exp", sdk::kFloats, {ends}, {0, kInf, kNaN, 1});
  expect("log", sdk::kFloats, {ends}, {kNaN, kInf, kNaN, -kInf});
  expect("tanh", sdk::kFloats, {ends}, {-1, 1, kNaN, 0});
  expect("erf", sdk::kFloats, {ends}, {-1, 1, kNaN, 0});
  expect("sigmoid", sdk::kFloats, {ends}, {0, 1, kNaN, 0.5});
  expect("gelu", sdk::kFloats, {ends}, {0, kInf, kNaN, 0});
  expect("sin", sdk::kFloats, {ends}, {kNaN, kNaN, kNaN, 0});
  expect("cos", sdk::kFloats, {ends}, {kNaN, kNaN, kNaN, 1});
  EXPECT_THAT(call("gelu", {repeated(DType::float32, ends)}, {{"approximate", true}}),
              IsTensor(repeated(DType::float32, {0, kInf, kNaN, 0})));
}

}  // namespace
}  // namespace tenon::test
