#include <tuple>

#include "on_gpu.hpp"

namespace tenon::test {
namespace {

/// A few units in the last place.
double rounding_of(DType dtype) {
  switch (dtype) {
    case DType::float16:
      return 1e-3;
    case DType::bfloat16:
      return 8e-3;
    case DType::float32:
      return 2e-6;
    case DType::float64:
      return 4e-15;
    default:
      return 0;
  }
}

class CudaOperators : public OnGpu,
                      public testing::WithParamInterface<std::tuple<Family, DType>> {};

INSTANTIATE_TEST_SUITE_P(, CudaOperators,
                         testing::Combine(testing::ValuesIn(families()),
                                          testing::ValuesIn(sdk::kDTypes)),
                         [](const auto& info) {
                           return sdk::to_text(std::get<0>(info.param).name, '_',
                                               std::get<1>(info.param));
                         });

TEST_P(CudaOperators, MatchTheCpu) {
  const auto& [family, dtype] = GetParam();
  for (const Case& call : family.cases(dtype)) {
    SCOPED_TRACE(call.description());
    const Tensors expected = call.run(strict_runtime());
    const Tensors actual = call.run(gpu());

    for (size_t output = 0; output < expected.size(); ++output) {
      const double tolerance = call.rounds ? rounding_of(expected[output].dtype()) : 0;
      EXPECT_EQ(actual[output].device(), gpu());
      EXPECT_THAT(actual[output], IsTensor(expected[output], tolerance));
    }
  }
}

using CudaWideIndices = OnGpu;

TEST_F(CudaWideIndices, ReachPastFourBillionElements) {
  constexpr int64_t kRows = 65540;
  constexpr int64_t kColumns = 65536;
  constexpr int64_t kLast = (kRows * kColumns) - 1;
  const auto last_flag = [](int64_t count) {
    const Tensor zeros = strict_runtime().call(
        "zeros", {}, {{"shape", {count - 1}}, {"dtype", DType::uint8}}, {.device = gpu()});
    return run_op("concat", {zeros, strict_runtime().tensor<uint8_t>({1})});
  };

  // All are 0, but for a last row and column of 1 that meet in a 2.
  const Tensor grid = run_op(
      "add", {run_op("expand_dims", {last_flag(kRows)}, {{"axes", {1}}}), last_flag(kColumns)});
  const Tensor flat = run_op("reshape", {grid}, {{"shape", {-1}}});
  EXPECT_EQ(run_op("argmax", {grid}).item<int64_t>(), kLast);
  EXPECT_EQ(run_op("argmax", {run_op("transpose", {grid}).dense()}).item<int64_t>(), kLast);
  EXPECT_EQ(run_op("take", {flat, strict_runtime().tensor(kLast)}).item<uint8_t>(), 2);
  EXPECT_EQ(run_op("max", {grid}, {{"axes", {1}}}).to_vector<uint8_t>().back(), 2);
  EXPECT_THAT(run_op("nonzero", {run_op("greater", {flat, strict_runtime().tensor<uint8_t>(1)})})
                  .to_vector<int64_t>(),
              testing::ElementsAre(kLast));
}

}  // namespace
}  // namespace tenon::test
