#include <cmath>
#include <tenon/ops.hpp>
#include <tenon/train.hpp>
#include <thread>

#include "support/folders.hpp"
#include "support/tensors.hpp"

namespace tenon::test {
namespace {

Tensor variable(Tensor tensor, GradRequest request = GradRequest::write) {
  attach_grad(tensor, request);
  return tensor;
}

Tensor call_test_operator(const std::string& name, const Tensors& inputs) {
  runtime().load(test_plugin("train_operators"));
  return runtime().call("test." + name, inputs);
}

class Backward : public testing::Test {
  Recording recording_;
};

TEST_F(Backward, GivesStackedScalarsTheirHeadGradients) {
  const Tensor first = variable(scalar(3));
  const Tensor second = variable(scalar(4));
  backward(ops::stack({first, second}), floats({2}, {5, 7}));
  EXPECT_THAT(grad(first), IsTensor(scalar(5)));
  EXPECT_THAT(grad(second), IsTensor(scalar(7)));
}

TEST_F(Backward, GivesZerosToASizeBroadcastFromOneToZero) {
  const Tensor row = variable(floats({1, 2}, {1, 2}));
  backward(ops::sum(row * floats({0, 2}, {})));
  EXPECT_THAT(grad(row), IsTensor(floats({1, 2}, {0, 0})));
}

TEST_F(Backward, SumsOverBroadcastAxesAndKeepsEachDType) {
  const Tensor narrow = variable(floats({2, 1}, {1, 2}));
  const Tensor wide = variable(tensor(DType::float64, {3}, {10, 20, 30}));
  backward(narrow * wide);
  EXPECT_THAT(grad(narrow), IsTensor(floats({2, 1}, {60, 60})));
  EXPECT_THAT(grad(wide), IsTensor(tensor(DType::float64, {3}, {3, 3, 3})));
}

TEST_F(Backward, WritesOrAddsAsRequested) {
  const Tensor written = variable(scalar(2));
  const Tensor added = variable(scalar(3), GradRequest::add);
  const Tensor frozen = variable(scalar(5), GradRequest::none);
  EXPECT_THAT(grad(added), IsTensor(scalar(0)));

  backward(written * added * frozen);
  backward(written * added * frozen);
  EXPECT_THAT(grad(written), IsTensor(scalar(15)));
  EXPECT_THAT(grad(added), IsTensor(scalar(20)));
  EXPECT_THAT([&] { return grad(frozen); }, Rejects("no gradient attached"));

  zero_grad(added);
  EXPECT_THAT(grad(added), IsTensor(scalar(0)));
}

TEST_F(Backward, ZerosAWrittenGradientThatThePassDoesNotReach) {
  const Tensor used = variable(scalar(2));
  const Tensor written = variable(scalar(3));
  const Tensor added = variable(scalar(5), GradRequest::add);
  backward(used * written * added);
  backward(used * used);
  EXPECT_THAT(grad(used), IsTensor(scalar(4)));
  EXPECT_THAT(grad(written), IsTensor(scalar(0)));
  EXPECT_THAT(grad(added), IsTensor(scalar(6)));

  backward(written * written);
  EXPECT_THAT(grad(used), IsTensor(scalar(0)));
  EXPECT_THAT(grad(written), IsTensor(scalar(6)));
}

TEST_F(Backward, FollowsAModelFromThreadToThreadAndLeavesOthersAlone) {
  const Tensor x = variable(scalar(2));
  const Tensor y = variable(scalar(3));
  const Tensor unrelated = variable(scalar(5));
  backward(x * y);

  std::thread([loss = unrelated * unrelated] { backward(loss); }).join();
  EXPECT_THAT(grad(y), IsTensor(scalar(2)));

  std::thread([loss = x * x] { backward(loss); }).join();
  EXPECT_THAT(grad(y), IsTensor(scalar(0)));
  EXPECT_THAT(grad(unrelated), IsTensor(scalar(10)));
}

TEST_F(Backward, KeepsThePassesOfEachGraphApart) {
  const Tensor real = variable(scalar(3));
  backward(real * real);

  GraphBuilder builder(runtime());
  const Tensor x = variable(builder.input("x", DType::float32, Shape{}));
  const Tensor y = variable(builder.input("y", DType::float32, Shape{}));
  backward(x * y);
  backward(x * x);

  GraphBuilder other(runtime());
  backward(-variable(other.input("z", DType::float32, Shape{})));
  builder.output("x.grad", grad(x));
  builder.output("y.grad", grad(y));

  EXPECT_THAT(runtime().compile(builder.finish()).run(Tensors{scalar(5), scalar(7)}),
              testing::ElementsAre(IsTensor(scalar(10)), IsTensor(scalar(0))));
  EXPECT_THAT(grad(real), IsTensor(scalar(6)));
}

TEST_F(Backward, GivesEachVariableMemoryOfItsOwn) {
  const Tensor x = variable(floats({2}, {1, 2}));
  const Tensor y = variable(floats({2}, {3, 4}));
  const Tensor head = floats({2}, {5, 6});
  backward(x + y, head);

  grad(x).assign(floats({2}, {0, 0}));
  EXPECT_THAT(grad(y), IsTensor(floats({2}, {5, 6})));
  EXPECT_THAT(head, IsTensor(floats({2}, {5, 6})));
}

TEST_F(Backward, FollowsCopiesButNotWhatIsDetachedOrPaused) {
  const Tensor x = variable(scalar(3));
  Tensor unrecorded;
  {
    const Recording pause(false);
    EXPECT_FALSE(is_recording());
    unrecorded = x + x;
  }
  EXPECT_TRUE(is_recording());

  backward((x.clone() * detach(x)) + unrecorded + ops::zeros_like(x));
  EXPECT_THAT(grad(x), IsTensor(scalar(3)));
  EXPECT_THAT([&] { backward(unrecorded); }, Rejects("was not recorded"));
}

TEST_F(Backward, TakesAnUnusedOutputAsZero) {
  const Tensor x = variable(floats({4}, {1, 2, 3, 4}));
  backward(runtime().op("split")(Tensors{x}, {{"count", 2}})[1]);
  EXPECT_THAT(grad(x), IsTensor(floats({4}, {0, 0, 1, 1})));
}

TEST_F(Backward, GoesThroughADecomposition) {
  const Tensor x = variable(scalar(2));
  const Tensor cube = call_test_operator("scaled_square", {x, x});
  const Tensor slope = gradients({cube}, {x}, {.record = true})[0];
  EXPECT_THAT(slope, IsTensor(scalar(12)));

  backward(slope * 2);
  EXPECT_THAT(grad(x), IsTensor(scalar(24)));
}

TEST_F(Backward, GivesGradientsOfGradientsOfSavedOutputs) {
  const Tensor x = variable(scalar(0.5));
  Tensor derivative = ops::exp(x * 2);
  for (const double factor : {2, 4, 8}) {
    derivative = gradients({derivative}, {x}, {.record = true})[0];
    EXPECT_THAT(derivative, IsTensor(floats({}, {factor * std::exp(1.0)}), 1e-6));
  }
  EXPECT_THAT(grad(x), IsTensor(scalar(0)));
}

TEST_F(Backward, GivesTheGradientsOfInnerAndUnusedTensors) {
  const Tensor x = variable(scalar(3));
  const Tensor unused = variable(floats({2}, {1, 1}));
  const Tensor square = x * x;
  const Tensors found = gradients({square * x}, {x, square, unused});
  EXPECT_THAT(found[0], IsTensor(scalar(27)));
  EXPECT_THAT(found[1], IsTensor(scalar(3)));
  EXPECT_THAT(found[2], IsTensor(floats({2}, {0, 0})));
}

TEST_F(Backward, RejectsAHeadGradientOfTheWrongShape) {
  const Tensor x = variable(floats({2}, {1, 2}));
  const Tensor y = x * x;
  EXPECT_THAT([&] { backward(y, scalar(1)); },
              Rejects("the head gradient must have the result's shape (2,), but has shape ()"));

  backward(y);
  EXPECT_THAT(grad(x), IsTensor(floats({2}, {2, 4})));
}

TEST_F(Backward, NamesAnOperatorWithoutAGradientOnlyIfItIsOnTheWay) {
  const Tensor x = variable(scalar(1));
  const Tensor y = variable(scalar(3));
  const Tensor result = call_test_operator("opaque", {x}) * y;
  EXPECT_THAT([&] { backward(result); },
              Fails(ErrorCode::unsupported,
                    "test.opaque (plugin train_operators 1.0.0): it has no gradient"));
  EXPECT_THAT(grad(y), IsTensor(scalar(0)));
  EXPECT_THAT(gradients({result}, {y})[0], IsTensor(scalar(2)));
}

TEST_F(Backward, BlamesAHookForAGradientOfTheWrongShape) {
  const Tensor y = call_test_operator("misshapen", {variable(floats({2}, {1, 2}))});
  EXPECT_THAT([&] { backward(y); },
              Fails(ErrorCode::plugin_fault, "its gradient for input 'x' has shape (), not (2,)"));
}

TEST_F(Backward, RejectsATensorThatWasChangedInPlace) {
  const Tensor x = variable(floats({2}, {1, 2}));
  const Tensor factor = floats({2}, {3, 4});
  const Tensor product = x * factor;
  ops::reshape(factor, {2, 1}).assign(floats({2, 1}, {0, 0}));
  EXPECT_THAT([&] { backward(product); }, Rejects("needs input 'y', which was changed in place"));

  const Tensor power = ops::exp(x);
  const Tensor total = ops::sum(power);
  power.assign(factor);
  EXPECT_THAT([&] { backward(total); }, Rejects("needs output 'result', which was changed"));

  const Tensor doubled = x + x;
  doubled.assign(factor);
  EXPECT_THAT([&] { backward(doubled); }, Rejects("changed in place"));
  EXPECT_THAT([&] { backward(ops::sum(doubled)); }, Rejects("changed in place"));
}

TEST_F(Backward, RunsTwiceOnlyIfTheFirstPassKeepsWhatWasSaved) {
  const Tensor x = variable(scalar(3), GradRequest::add);
  const Tensor square = x * x;
  backward(square, {}, {.keep = true});
  backward(square);
  EXPECT_THAT([&] { backward(square); }, Rejects("an earlier backward pass released"));
  EXPECT_THAT(grad(x), IsTensor(scalar(12)));
}

TEST_F(Backward, RejectsIntegers) {
  EXPECT_THAT([] { attach_grad(ints({1}, {1})); }, Rejects("int64 cannot have a gradient"));
}

TEST_F(Backward, HoldsOnlyWhatIsSavedAndOnlyWhileItIsNeeded) {
  float element = 2;
  int held = 0;
  const auto watched = [&] {
    ++held;
    return Tensor::over(runtime(), DType::float32, {}, &element, {}, [&] { --held; });
  };
  const Tensor x = variable(scalar(1));

  const Tensor sum = x + watched();
  EXPECT_EQ(held, 0);

  const Tensor product = x * watched();
  EXPECT_EQ(held, 1);
  backward(product);
  EXPECT_EQ(held, 0);

  // `exp` saves its own output, which must not keep the tape alive.
  ops::exp(x * watched());
  EXPECT_EQ(held, 0);
}

TEST_F(Backward, GivesUpPastItsDeadlineAndChangesNoGradient) {
  const Tensor x = variable(scalar(3));
  const Tensor square = x * x;
  const Cancellation late{.deadline = std::chrono::steady_clock::now()};
  EXPECT_THAT([&] { backward(square, {}, {.cancellation = late}); },
              Fails(ErrorCode::cancelled, "past its deadline"));
  EXPECT_THAT([&] { return gradients({square}, {x}, {.cancellation = late}); },
              Fails(ErrorCode::cancelled, "past its deadline"));
  EXPECT_THAT(grad(x), IsTensor(scalar(0)));
}

TEST_F(Backward, WalksAndFreesALongChain) {
  constexpr int kLength = 100'000;
  const Tensor x = variable(scalar(0));
  Tensor total = x;
  for (int term = 1; term < kLength; ++term) {
    total = total + x;
  }
  backward(total);
  EXPECT_THAT(grad(x), IsTensor(scalar(kLength)));
}

}  // namespace
}  // namespace tenon::test
