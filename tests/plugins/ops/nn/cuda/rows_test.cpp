#include <array>
#include <limits>

#include "plugins/support/cublas/agreement.hpp"

namespace tenon::test {
namespace {

constexpr double kMasked = -std::numeric_limits<double>::infinity();

TEST_AGAINST_CPU(GpuRows);

TEST_P(GpuRows, TakeRowsOfEveryLength) {
  for (const int64_t length : {1, 5, 32, 384, 1001, 4096, 40000}) {
    const Tensor x = random({3, length}, 4);
    expect_agreement(calling("softmax"), {x});
    expect_agreement(calling("log_softmax"), {x});
    expect_agreement(calling("layer_norm"), {x, random({length}), random({length})});
  }
}

TEST_P(GpuRows, TakeAnyAxis) {
  for (const Shape& shape : {Shape{3, 7, 5}, Shape{2, 3, 9000}}) {
    expect_agreement(calling("softmax", {{"axis", 1}}), {random(shape, 4)});
    expect_agreement(calling("layer_norm", {{"axis", 1}}), {random(shape)});
  }
}

TEST_P(GpuRows, SoftmaxKeepsNansAndSkipsMaskedElements) {
  constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
  expect_agreement(calling("softmax"), {given({3, 2}, {1, kNan, kMasked, 2, kMasked, kMasked})});
}

TEST_AGAINST_CPU(GpuAttention);

TEST_P(GpuAttention, TakesAnySizes) {
  for (const auto [queries, keys, depth, width] : std::vector<std::array<int64_t, 4>>{
           {1, 1, 1, 1}, {5, 7, 6, 3}, {128, 128, 32, 32}, {70, 150, 64, 64}, {9, 65, 128, 72}}) {
    const Tensor query = random({2, queries, 3, depth}, 2);
    const Tensor key = random({2, keys, 3, depth}, 2);
    const Tensor value = random({2, keys, 3, width});
    expect_agreement(calling("attention"), {query, key, value});
    expect_agreement(calling("attention", {{"scale", 0.125}}),
                     {query, key, value, random({2, 1, queries, keys}, 2)});
    expect_agreement(calling("attention"), {query, key, value, random({keys}, 2)});
  }
}

TEST_P(GpuAttention, GivesMaskedRowsNanOrZero) {
  const Tensors inputs = {random({1, 2, 1, 8}), random({1, 2, 1, 8}), random({1, 2, 1, 8}),
                          given({2, 2}, {kMasked, kMasked, 0, kMasked})};
  for (const bool zero : {false, true}) {
    expect_agreement(calling("attention", {{"zero_masked_rows", zero}}), inputs);
  }
}

}  // namespace
}  // namespace tenon::test
