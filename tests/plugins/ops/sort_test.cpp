#include <algorithm>
#include <functional>

#include "cases.hpp"

namespace tenon::test {
namespace {

TEST(Sort, RanksNaNHighestAndKeepsTiesInOrder) {
  for (const DType dtype : {DType::float16, DType::bfloat16, DType::float32, DType::float64}) {
    const Tensor x = tensor(dtype, {6}, {0, -kNaN, kInf, -0.0, -2, kNaN});
    expect_results({
        {"sort", {x}, tensor(dtype, {6}, {-2, 0, 0, kInf, kNaN, kNaN})},
        {"argsort", {x}, list({4, 0, 3, 2, 1, 5})},
        {"argsort", {x}, list({1, 5, 2, 0, 3, 4}), {{"descending", true}}},
        {"topk", {x, integer(3)}, tensor(dtype, {3}, {kNaN, kNaN, kInf})},
        {"topk", {x, integer(1)}, tensor(dtype, {1}, {-2}), {{"largest", false}}},
    });
  }
}

TEST(Sort, OrdersIntegersAlongAnyAxis) {
  const Tensor x = ints({2, 2}, {INT64_MAX, -1, INT64_MIN, 0});
  expect_results({
      {"sort", {x}, ints({2, 2}, {INT64_MIN, -1, INT64_MAX, 0}), {{"axis", 0}}},
      {"argsort", {tensor(DType::uint8, {3}, {200, 1, 127})}, list({1, 2, 0})},
      {"topk", {x, integer(0)}, ints({2, 0}, {})},
  });
  expect_refusals({{"topk", {x, integer(3)}, "'k' must lie between 0 and the size"}});
}

TEST(TopK, FindsAFewAmongMany) {
  const Tensor x = noise({5000});
  Numbers largest = x.to_doubles();
  std::ranges::sort(largest, std::greater());
  largest.resize(7);
  expect_results({{"topk", {x, integer(7)}, floats({7}, largest)}});
}

}  // namespace
}  // namespace tenon::test
