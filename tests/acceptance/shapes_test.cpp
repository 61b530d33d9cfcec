// Scalars and empty tensors are ordinary tensors, in every mode.

#include <tenon/ops.hpp>

#include "support/folders.hpp"
#include "support/modes.hpp"

namespace tenon::test {
namespace {

TEST_EVERY_MODE(Scalars);
TEST_EVERY_MODE(Empties);

TEST_P(Scalars, StackIntoAVector) {
  const Tensors pair =
      run([](const Tensors& in) { return Tensors{ops::stack(in)}; }, {scalar(3.0F), scalar(4.0F)});
  EXPECT_THAT(pair[0], IsTensor(floats({2}, {3, 4})));
}

TEST_P(Scalars, HaveZerosOfRankZero) {
  const Tensor zero = call("zeros_like", {scalar(3.0F)});
  EXPECT_EQ(zero.shape(), Shape{});
  EXPECT_EQ(zero.item<float>(), 0.0F);
}

TEST_P(Scalars, ComeOutOfAFullSum) {
  const Tensor total = call("sum", {floats({2, 2}, {1, 1, 1, 1})});
  EXPECT_EQ(total.shape(), Shape{});
  EXPECT_EQ(total.item<float>(), 4.0F);
}

TEST_P(Empties, AreMadeByZeros) {
  EXPECT_EQ(call("zeros", {}, {{"shape", {3, 0}}}).shape(), Shape({3, 0}));
}

TEST_P(Empties, PassThroughOperators) {
  const Program program = [](const Tensors& in) {
    const Tensor doubled = in[0] + in[0];
    return Tensors{doubled, ops::concat({doubled, in[1]}, {.axis = 1}), ops::matmul(doubled, in[2]),
                   ops::sum(doubled), ops::sum(doubled, {.axes = {0}})};
  };
  const Tensors out =
      run(program, {ops::zeros(runtime(), {3, 0}), floats({3, 1}, {1, 2, 3}), floats({0, 2}, {})});

  EXPECT_THAT(out[0], IsTensor(floats({3, 0}, {})));
  EXPECT_THAT(out[1], IsTensor(floats({3, 1}, {1, 2, 3})));
  EXPECT_THAT(out[2], IsTensor(floats({3, 2}, {0, 0, 0, 0, 0, 0})));
  EXPECT_THAT(out[3], IsTensor(scalar(0.0F)));
  EXPECT_THAT(out[4], IsTensor(floats({0}, {})));
}

TEST_P(Empties, SurviveAFileRoundTrip) {
  const ScratchFolder folder;
  const Tensor zeros = call("zeros", {}, {{"shape", {3, 0}}});
  for (const char* name : {"zeros.npy", "zeros.npz"}) {
    runtime().write_tensors(folder / name, {{"zeros", zeros}});
    EXPECT_THAT(runtime().read_tensors(folder / name)[0], IsTensor(floats({3, 0}, {})));
  }
}

}  // namespace
}  // namespace tenon::test
