// Which calls reach CUB, whose host code runs here as it would with a GPU.

#include "cases/case.hpp"
#include "stand_in/stand_in.hpp"

namespace tenon::test {
namespace {

constexpr int64_t kLongLane = int64_t{1} << 19;

Tensor unset(DType dtype, const Shape& shape, int gpu = 0) {
  return Tensor::empty(strict_runtime().device(sdk::to_text("cuda:", gpu)), dtype, shape);
}

int64_t cub_launches(const std::string& op, const Tensors& inputs,
                     const Attributes& attributes = {}) {
  const int64_t before = stand_in().nvcc_launches;
  strict_runtime().op(op)(inputs, attributes);
  return stand_in().nvcc_launches - before;
}

TEST(CudaCub, SortsLongLanesOfEveryDTypeWithAPassForEachByte) {
  const int64_t for_bytes = cub_launches("sort", {unset(DType::uint8, {kLongLane})});
  EXPECT_GT(for_bytes, 0);
  for (const DType dtype : sdk::kDTypes) {
    EXPECT_EQ(cub_launches("sort", {unset(dtype, {kLongLane})}),
              for_bytes + element_bytes(dtype) - 1);
  }
  EXPECT_EQ(cub_launches("sort", {unset(DType::uint8, {2, kLongLane, 3})}, {{"axis", 1}}),
            6 * for_bytes);
}

TEST(CudaCub, LeavesShortLanesAndASmallKToTheMergeSort) {
  EXPECT_EQ(cub_launches("sort", {unset(DType::float16, {2, kLongLane - 1})}), 0);
  EXPECT_EQ(cub_launches("topk", {unset(DType::float16, {kLongLane}), strict_runtime().tensor(9)}),
            0);
}

TEST(CudaCub, ScansOneLongLaneOfIntegersAndNothingElse) {
  EXPECT_GT(cub_launches("cumsum", {unset(DType::int64, {kLongLane})}), 0);
  EXPECT_GT(cub_launches("cumsum", {unset(DType::uint8, {kLongLane, 1})}), 0);

  EXPECT_EQ(cub_launches("cumsum", {unset(DType::float32, {kLongLane})}), 0);
  EXPECT_EQ(cub_launches("cumsum", {unset(DType::int64, {kLongLane - 1})}), 0);
  EXPECT_EQ(cub_launches("cumsum", {unset(DType::int64, {kLongLane, 2})}), 0);
}

class CudaCubCall : public testing::TestWithParam<std::string> {};
INSTANTIATE_TEST_SUITE_P(, CudaCubCall, testing::Values("argsort", "cumsum"),
                         [](const auto& info) { return info.param; });

TEST_P(CudaCubCall, LaunchesNothingForNoLanes) {
  const int64_t before = stand_in().launches;
  run_op(GetParam(), {unset(DType::int64, {kLongLane, 0})}, {{"axis", 0}});
  EXPECT_EQ(stand_in().launches, before);
}

TEST_P(CudaCubCall, WorksOnItsOwnGpuDespiteAnErrorThatTheHostLeft) {
  const Tensor x = unset(DType::int64, {kLongLane}, 1);
  stand_in().last_error = cudaErrorInvalidValue;
  EXPECT_GT(cub_launches(GetParam(), {x}), 0);
  EXPECT_EQ(stand_in().gpu_of_last_launch, 1);
  EXPECT_EQ(current_gpu(), 0);
}

TEST_P(CudaCubCall, GivesWayOnAGpuThatNvccLeftNoCodeFor) {
  const Tensor x = unset(DType::int64, {kLongLane}, StandIn::kGpuWithoutNvccCode);
  stand_in().gpu_of_last_launch = -1;
  EXPECT_EQ(cub_launches(GetParam(), {x}), 0);
  EXPECT_EQ(stand_in().gpu_of_last_launch, StandIn::kGpuWithoutNvccCode);
}

TEST_P(CudaCubCall, IsRecordedWithItsPlan) {
  const Program repeated = [](Tensors x) {
    for (int step = 0; step < 4; ++step) {
      x = {run_op(GetParam(), x)};
    }
    return x;
  };
  const Tensors inputs = {unset(DType::int64, {kLongLane})};
  const Function function = strict_runtime().compile(trace(repeated, inputs), {.device = "cuda"});
  const int64_t at_first = stand_in().nvcc_launches;
  static_cast<void>(function.run(inputs));
  static_cast<void>(function.run(inputs));

  const StandIn before = stand_in();
  static_cast<void>(function.run(inputs));
  EXPECT_GT(before.nvcc_launches, at_first);
  EXPECT_EQ(stand_in().replays, before.replays + 1);
  EXPECT_EQ(stand_in().launches, before.launches);
}

}  // namespace
}  // namespace tenon::test
