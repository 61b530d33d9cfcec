// Work that the tape does not see by itself: functions' runs, graphs' constants, and writes.
#include <dlpack/dlpack.h>

#include <array>
#include <tenon/ops.hpp>
#include <tenon/train.hpp>

#include "support/folders.hpp"
#include "support/modes.hpp"

namespace tenon::test {
namespace {

Tensor as_variable(Tensor tensor) {
  attach_grad(tensor);
  return tensor;
}

/// Gives how often it has been called.
Tensor tick(const Tensor& x) {
  runtime().load(test_plugin("train_operators"));
  return runtime().call("test.tick", {x});
}

class RecordedRun : public EveryMode {
 protected:
  static Function compiled(const Program& program, size_t inputs = 1) {
    return runtime().compile(trace(program, Tensors(inputs, scalar(0))), {.mode = GetParam()});
  }
};

INSTANTIATE_TEST_SUITE_P(, RecordedRun, every_mode(), mode_name);

TEST_P(RecordedRun, GivesItsShareAndHasGradientsInTurn) {
  const Function function =
      compiled([](const Tensors& in) { return Tensors{in[0] * in[0] * in[1], in[1]}; }, 2);
  const Tensor x = as_variable(scalar(3));

  const Recording recording;
  const Tensors outputs = function.run(Tensors{x, x});
  const Tensor slope = gradients({outputs[0] + outputs[1] + x}, {x}, {.record = true})[0];
  EXPECT_THAT(slope, IsTensor(scalar(27 + 1 + 1)));
  EXPECT_THAT(gradients({slope}, {x})[0], IsTensor(scalar(18)));
}

TEST_P(RecordedRun, LeavesOutTheOutputsThatAreNotUsed) {
  const Function function =
      compiled([](const Tensors& in) { return Tensors{in[0] * 2, ops::sqrt(in[0])}; });
  const Tensor x = as_variable(scalar(0));

  const Recording recording;
  backward(function({{function.graph().inputs()[0].name, x}})[0]);
  EXPECT_THAT(grad(x), IsTensor(scalar(2)));
}

TEST_P(RecordedRun, RefusesWhatItCannotRecord) {
  const Function twice = compiled([](const Tensors& in) { return Tensors{in[0] * 2}; });
  const Function ticking =
      compiled([](const Tensors& in) { return Tensors{in[0] * tick(detach(in[0]))}; });
  const Tensor x = as_variable(scalar(3));

  const Recording recording;
  const RunOptions into{.outputs = {{twice.graph().outputs()[0].name, scalar(0)}}};
  EXPECT_THAT([&] { return twice.run(Tensors{x}, into); }, Rejects("no gradient would flow"));
  EXPECT_THAT([&] { backward(ticking.run(Tensors{x})); },
              Fails(ErrorCode::unsupported, "would repeat its side effects"));
  EXPECT_THAT([&] { scalar(0).assign(x); }, Rejects("an assignment has no gradient"));
}

TEST_P(RecordedRun, RefusesAGraphThatClosesOverAVariable) {
  const Tensor weight = as_variable(scalar(3));
  const std::vector<std::function<Tensor()>> uses = {[&] { return Tensor(weight); },
                                                     [&] { return ops::abs(-weight); },
                                                     [&] { return weight.clone(); }};

  for (const auto& use : uses) {
    const Function function = compiled([&](const Tensors& in) { return Tensors{in[0] * use()}; });
    const Attributes branches = {{"then_branch", function.graph()},
                                 {"else_branch", function.graph()}};
    const Function nested = compiled(
        [&](const Tensors& in) { return runtime().op("if")(Tensors{in[0] > 0, in[0]}, branches); });
    EXPECT_THAT(function.run(Tensors{scalar(2)})[0], IsTensor(scalar(6)));

    const Recording recording;
    const auto closes = Rejects("closes over a variable");
    EXPECT_THAT([&] { return function.run(Tensors{scalar(2)}); }, closes);
    EXPECT_THAT([&] { return nested.run(Tensors{scalar(2)}); }, closes);
    EXPECT_THAT([&] { return runtime().call("if", {runtime().tensor(true), scalar(2)}, branches); },
                closes);

    const Function slope = runtime().compile(differentiate(nested.graph()));
    const Recording pause(false);
    EXPECT_THAT(slope.run(Tensors{scalar(2)})[1], IsTensor(scalar(3)));
  }
}

TEST_P(RecordedRun, RefusesAGraphOnceWhatItClosesOverIsAVariable) {
  // The graph keeps a constant this large as a weight.
  const Tensor weight = runtime().tensor(std::span<const float>(std::vector<float>(1 << 18, 1)));
  const Function inner = compiled([&](const Tensors& in) { return Tensors{in[0] * weight}; });
  const std::vector<std::function<Tensor()>> uses = {
      [&] { return Tensor(weight); }, [&] { return ops::abs(-ops::abs(-weight)); },
      [&] { return weight.clone(); }, [&] { return inner.run(Tensors{scalar(1)})[0]; }};

  for (const auto& use : uses) {
    const Function function = compiled([&](const Tensors& in) { return Tensors{in[0] * use()}; });
    const Function slope = runtime().compile(differentiate(function.graph()));
    const Tensors inputs = {as_variable(scalar(2))};
    const Recording recording;

    attach_grad(weight);
    EXPECT_THAT([&] { return function.run(inputs); }, Rejects("closes over a variable"));
    EXPECT_THAT([&] { return slope.run(inputs); }, Rejects("closes over a variable"));

    attach_grad(weight, GradRequest::none);
    backward(ops::sum(function.run(inputs)[0]));
    EXPECT_THAT(grad(inputs[0]), IsTensor(scalar(1 << 18)));
  }
}

TEST_P(RecordedRun, TakesADetachedVariableAsAConstant) {
  const Tensor weight = as_variable(scalar(3));
  const Function function = compiled([&](const Tensors& in) {
    return Tensors{(in[0] * detach(weight)) + ops::zeros_like(weight)};
  });
  const Tensor x = as_variable(scalar(2));

  const Recording recording;
  backward(function.run(Tensors{x}));
  EXPECT_THAT(grad(x), IsTensor(scalar(3)));
}

TEST(TracedCode, KeepsASideEffectWhoseInputsAreReal) {
  const Parameters state(runtime());
  const CompiledModel model =
      state.compile([](const Tensors&) { return Tensors{tick(scalar(0))}; });
  const auto first = model({})[0].item<float>();
  EXPECT_THAT(model({})[0], IsTensor(scalar(first + 1)));

  const Graph ticking = trace([](const Tensors& in) { return Tensors{tick(in[0])}; }, {scalar(0)});
  const CompiledModel branching = state.compile([&](const Tensors&) {
    return runtime().op("if")(Tensors{runtime().tensor(true), scalar(0)},
                              {{"then_branch", ticking}, {"else_branch", ticking}});
  });
  EXPECT_THAT(branching({})[0], IsTensor(scalar(first + 2)));
  EXPECT_THAT(branching({})[0], IsTensor(scalar(first + 3)));

  const CompiledModel running = state.compile(
      [&](const Tensors&) { return runtime().compile(ticking).run(Tensors{scalar(0)}); });
  EXPECT_THAT([&] { running({}); }, Rejects("side effects"));
}

class SharedMemory : public testing::Test {
  Recording recording_;
};

TEST_F(SharedMemory, OfTheHostMayBeRefilled) {
  std::array<float, 4> buffer = {1, 2, 3, 4};
  const auto over = [&](const Shape& shape, const std::vector<int64_t>& strides) {
    return Tensor::over(runtime(), DType::float32, shape, &buffer[1], strides);
  };
  const Tensor x = as_variable(floats({2}, {1, 1}));
  const Tensors products = {x * over({2}, {1}), x * over({2}, {-1}), x * over({2}, {2}),
                            x * over({2}, {0})};

  buffer.fill(100);
  backward(ops::stack(products), floats({4, 2}, {1, 1, 10, 10, 100, 100, 1000, 1000}));
  EXPECT_THAT(grad(x), IsTensor(floats({2}, {2222, 2413})));
}

TEST_F(SharedMemory, BehindAPointerTakenEarlierMayBeWritten) {
  const Tensor x = as_variable(floats({2}, {2, 3}));
  auto* elements = static_cast<float*>(x.mutable_data());
  const Tensor square = x * x;

  elements[1] = 100;
  backward(square);
  EXPECT_THAT(grad(x), IsTensor(floats({2}, {4, 6})));
}

TEST_F(SharedMemory, ThatIsLentLaterMayBeWritten) {
  const Tensor x = as_variable(scalar(0));
  const Tensor power = ops::exp(x);
  const Tensor total = power + x;

  DLManagedTensorVersioned* lent = power.to_dlpack();
  *static_cast<float*>(lent->dl_tensor.data) = 100;
  lent->deleter(lent);

  EXPECT_THAT([&] { backward(power.clone()); }, Rejects("changed in place"));
  backward(total);
  EXPECT_THAT(grad(x), IsTensor(scalar(2)));
}

TEST_F(SharedMemory, IsCopiedOnceHoweverOftenItIsSaved) {
  constexpr int64_t kCount = 1 << 16;
  const Runtime small({.memory_budget = 8 * kCount * sizeof(float)});
  std::vector<float> buffer(kCount, 1);
  const Tensor x = as_variable(small.tensor(2.0F));

  Tensor total = x;
  for (int use = 1; use < 20; ++use) {
    total = total + ops::mean(x * Tensor::over(small, DType::float32, {kCount}, buffer.data()));
  }
  backward(total);
  EXPECT_EQ(grad(x).item<float>(), 20);
}

}  // namespace
}  // namespace tenon::test
