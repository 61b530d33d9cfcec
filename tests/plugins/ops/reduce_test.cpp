#include <algorithm>

#include "cases.hpp"

namespace tenon::test {
namespace {

TEST(Reductions, TakeAnyAxes) {
  const Tensor x = counting({2, 3, 2});
  expect_results({
      {"sum", {x}, scalar(66)},
      {"sum", {x, list({0, -1})}, floats({3}, {14, 22, 30})},
      {"sum", {x, list({})}, x},
      {"mean", {x, list({1})}, floats({2, 1, 2}, {2, 3, 8, 9}), {{"keepdims", true}}},
      {"prod", {x, integer(0)}, floats({3, 2}, {0, 7, 16, 27, 40, 55})},
      {"max", {x, list({1, 2}), scalar(6)}, floats({2}, {6, 11})},
      {"min", {x, list({0, 1})}, floats({2}, {0, 1})},
      {"any", {floats({2, 2}, {0, 0, 0, kNaN}), list({1})}, flags({2}, {0, 1})},
      {"all", {x, list({1, 2})}, flags({2}, {0, 1})},
      {"cumsum", {counting({2, 3})}, floats({2, 3}, {0, 1, 3, 3, 7, 12}), {{"axis", -1}}},
      {"sum_like", {x, counting({3, 1})}, floats({3, 1}, {14, 22, 30})},
  });
  expect_refusals({{"sum", {x, list({3})}, "axis 3"}, {"sum", {x, list({0, -3})}, "twice"}});
}

TEST(Reductions, WidenSmallIntegersAndAccumulateHalvesInFloat32) {
  const Numbers ones(4096, 1);
  expect_results({
      {"sum", {tensor(DType::int8, {2}, {100, 100})}, integer(200)},
      {"prod", {tensor(DType::uint8, {2}, {200, 2})}, tensor(DType::uint64, {}, {400})},
      {"sum", {flags({3}, {1, 0, 1})}, integer(2)},
      {"sum", {list({INT64_MAX, 1})}, integer(INT64_MIN)},
      {"mean", {list({1, 2})}, scalar(1.5)},
      {"sum", {tensor(DType::float16, {4096}, ones)}, tensor(DType::float16, {}, {4096})},
  });
}

TEST(Reductions, OverNothingGiveTheIdentityOrAnError) {
  const Tensors nothing = {counting({2, 0}), list({1})};
  expect_results({
      {"sum", nothing, floats({2}, {0, 0})},
      {"prod", nothing, floats({2}, {1, 1})},
      {"mean", nothing, floats({2}, {kNaN, kNaN})},
      {"any", nothing, flags({2}, {0, 0})},
      {"all", nothing, flags({2}, {1, 1})},
      {"max", {nothing[0], nothing[1], scalar(-3)}, floats({2}, {-3, -3})},
      {"min", {nothing[0], list({0})}, counting({0})},
      {"argmax", {nothing[0]}, list({}), {{"axis", 0}}},
  });
  expect_refusals({
      {"max", nothing, "needs 'initial'"},
      {"min", {nothing[0]}, "needs 'initial'"},
      {"argmax", {nothing[0]}, "no element to pick", {{"axis", 1}}},
      {"argmin", {nothing[0]}, "no element to pick"},
  });
}

TEST(Reductions, PropagateNaNAndPickTheFirst) {
  for (const int64_t length : {3, 37, 300, 200001}) {
    for (const DType dtype : {DType::float32, DType::float64}) {
      Numbers elements(2 * length, 1);
      elements[length - 1] = elements[length / 2] = kNaN;
      const Tensor rows = tensor(dtype, {2, length}, elements);
      const Tensor columns = op("transpose", {rows}).dense();
      const Tensor extremes = tensor(dtype, {2}, {kNaN, 1});
      expect_results({
          {"max", {rows, list({1})}, extremes},
          {"min", {columns, list({0})}, extremes},
          {"argmax", {rows}, list({length / 2, 0}), {{"axis", 1}}},
          {"argmin", {columns}, list({length / 2, 0}), {{"axis", 0}}},
      });
    }
  }
}

TEST(Sum, IsExactForWholeNumbersAtEveryBlockBoundary) {
  for (const Shape& shape : {Shape{1, 9000, 1}, {3, 4096, 1}, {2, 300, 13}, {1, 130, 4101}}) {
    Numbers elements(shape.count());
    Numbers totals(shape[0] * shape[2]);
    for (int64_t index = 0; index < shape.count(); ++index) {
      elements[index] = static_cast<double>(index % 11);
      totals[(index / (shape[1] * shape[2]) * shape[2]) + (index % shape[2])] += elements[index];
    }
    expect_results(
        {{"sum", {floats(shape, elements), list({1})}, floats({shape[0], shape[2]}, totals)}});
  }
}

TEST(Sum, DoesNotDriftOverMillionsOfElements) {
  const Tensor tenths = op("full", {list({2000000, 2}), scalar(0.1F)});
  expect_results({{"sum", {tenths}, scalar(400000)},
                  {"sum", {tenths, list({0})}, floats({2}, {200000, 200000})}},
                 1e-5);
}

TEST(ReduceInference, KeepsTheOtherSizes) {
  EXPECT_EQ(inferred_shape("sum", {{"N", "T", 3}}, {{"axes", {1}}}), PartialShape({"N", 3}));
  EXPECT_EQ(inferred_shape("mean", {PartialShape::unknown()}), PartialShape());
  EXPECT_EQ(inferred_shape("argmax", {{"N", "T"}}, {{"axis", 0}, {"keepdims", true}}),
            PartialShape({1, "T"}));
}

}  // namespace
}  // namespace tenon::test
