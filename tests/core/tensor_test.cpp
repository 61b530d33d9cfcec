#include <dlpack/dlpack.h>

#include <array>

#include "probed.hpp"

namespace tenon::test {
namespace {

using testing::ElementsAre;

TEST(Shapes, KeepFourStatesApart) {
  const std::array states = {PartialShape::unknown(), PartialShape{}, PartialShape{"?"},
                             PartialShape{0}};
  const std::array texts = {"unknown rank", "()", "(?,)", "(0,)"};
  for (size_t index = 0; index < states.size(); ++index) {
    EXPECT_EQ(to_string(states[index]), texts[index]);
    EXPECT_EQ(std::ranges::count(states, states[index]), 1);
  }
}

TEST(Shapes, AreNormalisedHoweverTheyAreTyped) {
  for (const char* text : {"3", "3,", "(3,)", "[3]", " ( 3 ) "}) {
    EXPECT_EQ(PartialShape::parse(text), PartialShape{3}) << text;
  }
  EXPECT_EQ(PartialShape::parse("3x4"), PartialShape({3, 4}));
  EXPECT_EQ(PartialShape::parse("[3, 0]"), PartialShape({3, 0}));
  EXPECT_EQ(PartialShape::parse("max_len,3,?"), PartialShape({"max_len", 3, "?"}));
  EXPECT_EQ(PartialShape::parse("()"), PartialShape{});
  EXPECT_EQ(Shape(1), Shape({1}));
}

TEST(Shapes, RejectWhatNoTensorCanHave) {
  EXPECT_THAT([] { Shape({2, -1}); }, Rejects("negative"));
  EXPECT_THAT([] { Shape({int64_t{1} << 40, int64_t{1} << 40}); }, Rejects("64 bits"));
  EXPECT_THAT([] { Shape(std::vector<int64_t>(33, 1)); }, Rejects("limit of 32"));
  for (const char* text : {"(3", "3,,4", "-1", "99999999999999999999", "3.5"}) {
    EXPECT_THAT([text] { return PartialShape::parse(text); }, Rejects("")) << text;
  }
}

TEST(Tensors, PrintAsNumPyDoes) {
  EXPECT_EQ(to_string(scalar(4.0F)), "4.0");
  EXPECT_EQ(to_string(floats({2, 2}, {1, 2.5, -3, 40})), "[[ 1.   2.5]\n [-3.  40. ]]");
  EXPECT_EQ(to_string(floats({2}, {1e-5, 1})), "[1.e-05 1.e+00]");
  EXPECT_EQ(to_string(tensor(DType::boolean, {2}, {1, 0})), "[ True False]");
  EXPECT_EQ(to_string(floats({3, 0}, {})), "[]");
  EXPECT_EQ(to_string(counting({2000}, DType::int64)), "[   0    1    2 ... 1997 1998 1999]");
}

TEST(Tensors, ShareMemoryWithTheirViews) {
  const Tensor matrix = counting({2, 3});
  const Tensor turned = ops::transpose(matrix);
  EXPECT_EQ(turned.data(), matrix.data());
  EXPECT_THAT(turned.strides(), ElementsAre(1, 3));

  const uint64_t before = matrix.version();
  turned.assign(counting({3, 2}));
  EXPECT_THAT(matrix.to_vector<float>(), ElementsAre(0, 2, 4, 1, 3, 5));
  EXPECT_GT(matrix.version(), before);
}

TEST(Tensors, TakeAnAssignmentThatOverlapsThem) {
  const Tensor square = counting({2, 2});
  square.assign(ops::transpose(square));
  EXPECT_THAT(square.to_vector<float>(), ElementsAre(0, 2, 1, 3));
}

TEST(Tensors, CrossDlpackWithoutACopy) {
  const Tensor turned = ops::transpose(counting({2, 3}));
  DLManagedTensorVersioned* managed = turned.to_dlpack();
  EXPECT_EQ(managed->dl_tensor.dtype.code, kDLFloat);
  EXPECT_EQ(managed->dl_tensor.device.device_type, kDLCPU);

  const Tensor back = Tensor::from_dlpack(runtime(), managed);
  EXPECT_EQ(back.data(), turned.data());
  EXPECT_THAT(back, IsTensor(floats({3, 2}, {0, 3, 1, 4, 2, 5})));
}

TEST(Tensors, ReleaseBorrowedMemoryAfterTheLastView) {
  std::array<float, 2> memory = {1, 2};
  int releases = 0;
  Tensor view = ops::reshape(
      Tensor::over(runtime(), DType::float32, {2}, memory.data(), {}, [&] { ++releases; }), {2, 1});
  EXPECT_EQ(releases, 0);
  view = {};
  EXPECT_EQ(releases, 1);
}

TEST(Tensors, KeepTheirRuntimeAlive) {
  const Tensor survivor = Runtime().tensor({1.0F, 2.0F});
  EXPECT_EQ(ops::sum(survivor + survivor).item<float>(), 6.0F);
}

TEST(Tensors, CountAgainstTheMemoryBudget) {
  const Runtime small({.memory_budget = 1 << 20});
  const auto make = [&small] { return ops::zeros(small, {200'000}); };
  Tensor first = make();
  EXPECT_THAT(make, Fails(ErrorCode::out_of_memory, "memory budget of 1048576"));

  first = {};
  EXPECT_EQ(make().count(), 200'000);
}

TEST(Tensors, LeaveTheRuntimeWorkingAfterAFailedAllocation) {
  EXPECT_THAT([] { return ops::zeros(runtime(), {int64_t{1} << 58}); },
              Fails(ErrorCode::out_of_memory, "out of memory"));
  EXPECT_EQ(ops::sum(ops::ones(runtime(), {100})).item<float>(), 100.0F);
}

// It takes 7 GB, so only `tools/dev test --full` runs it.
TEST(Tensors, DISABLED_HoldMoreThanTwoToThe31Elements) {
  constexpr int64_t kRow = (int64_t{1} << 30) + 8;
  const Tensor flat = ops::zeros(runtime(), {2 * kRow}, {.dtype = DType::int8});
  static_cast<int8_t*>(flat.mutable_data())[(2 * kRow) - 2] = 5;

  const Tensor raised = flat + 1;
  EXPECT_EQ(ops::argmax(raised).item<int64_t>(), (2 * kRow) - 2);
  EXPECT_EQ(ops::sum(raised).to_doubles()[0], (2 * kRow) + 5);
  EXPECT_THAT(ops::nonzero(flat).to_vector<int64_t>(), ElementsAre((2 * kRow) - 2));
  EXPECT_EQ(ops::take(raised, ints({}, {(2 * kRow) - 2})).item<int8_t>(), 6);

  const Tensor pairs = ops::transpose(ops::reshape(raised, {2, kRow})).dense();
  EXPECT_THAT(ops::slice(pairs, {-2}, {-1}).to_vector<int8_t>(), ElementsAre(1, 6));
}

}  // namespace
}  // namespace tenon::test
