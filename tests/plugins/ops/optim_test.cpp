// The expected weights are torch.optim's after three steps on sum(w^2), in float64.

#include "support/modes.hpp"

namespace tenon::test {
namespace {

TEST_EVERY_MODE(Optim);

Tensor triple(const std::vector<double>& elements) { return tensor(DType::float64, {3}, elements); }

Tensor descended(Mode mode, const std::string& op, const Attributes& attributes) {
  const bool is_adam = op == "adamw_update";
  Tensors state(is_adam ? 3 : 2, triple({0, 0, 0}));
  state[0] = triple({1, -2, 0});

  const Program update = [&](const Tensors& in) { return runtime().op(op)(in, attributes); };
  for (int64_t step = 1; step <= 3; ++step) {
    Tensors inputs = state;
    inputs.insert(inputs.begin() + 1, runtime().call("add", {state[0], state[0]}));
    if (is_adam) {
      inputs.push_back(ints({}, {step}));
    }
    inputs.push_back(runtime().tensor(0.1));
    state = run_in(mode, update, inputs);
  }
  return state[0];
}

TEST_P(Optim, SgdMatchesPyTorch) {
  EXPECT_THAT(descended(GetParam(), "sgd_update", {}), IsTensor(triple({0.062, -0.124, 0}), 1e-11));
  EXPECT_THAT(descended(GetParam(), "sgd_update",
                        {{"momentum", 0.8}, {"weight_decay", 0.05}, {"nesterov", true}}),
              IsTensor(triple({-0.019294809, 0.038589618, 0}), 1e-11));
}

TEST_P(Optim, AdamWMatchesPyTorch) {
  EXPECT_THAT(descended(GetParam(), "adamw_update", {}),
              IsTensor(triple({0.698911183158, -1.69494451438, 0}), 1e-11));
  EXPECT_THAT(
      descended(GetParam(), "adamw_update",
                {{"beta1", 0.5}, {"beta2", 0.75}, {"epsilon", 0.01}, {"weight_decay", 0.2}}),
      IsTensor(triple({0.653927187746, -1.5918165747, 0}), 1e-11));
}

TEST_P(Optim, KeepsEachDTypeAndLeavesItsInputsAlone) {
  const Tensor weight = tensor(DType::float16, {}, {1});
  const Tensor velocity = scalar(0);
  const Tensors out = call_all("sgd_update", {weight, scalar(0x1p-30), velocity, scalar(0x1p29)});
  EXPECT_THAT(out[0], IsTensor(tensor(DType::float16, {}, {0.5})));
  EXPECT_THAT(out[1], IsTensor(scalar(0x1p-30)));
  EXPECT_THAT(weight, IsTensor(tensor(DType::float16, {}, {1})));
  EXPECT_THAT(velocity, IsTensor(scalar(0)));
}

TEST_P(Optim, DoesNotBroadcast) {
  const Tensor pair = counting({2});
  EXPECT_THAT([&] { call("sgd_update", {pair, counting({1}), pair, scalar(1)}); },
              Rejects("must have one shape"));
  EXPECT_THAT([&] { call("sgd_update", {pair, pair, pair, pair}); }, Rejects("must have rank 0"));
}

TEST(OptimPlan, HasOnePassForEachOutput) {
  const Program update = [](const Tensors& in) { return runtime().op("sgd_update")(in); };
  EXPECT_THAT(compiled_steps(update, {noise({99}), noise({99}), noise({99}), scalar(1)}),
              testing::ElementsAre("multiply+add", "multiply+subtract"));
}

}  // namespace
}  // namespace tenon::test
