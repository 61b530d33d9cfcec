#include "probed.hpp"

namespace tenon::test {
namespace {

TEST_EVERY_MODE(Calls);

TEST_P(Calls, CheckTheirAttributes) {
  const Tensor x = counting({2, 3});
  EXPECT_THAT([&] { call("concat", {x}, {{"axes", 0}}); }, Rejects("did you mean 'axis'?"));
  EXPECT_THAT([&] { call("concat", {x}, {{"axis", "last"}}); },
              Rejects("'axis' must be of type int, but is of type string"));
  EXPECT_THAT([&] { call("concat", {x}, {{"axis", 0}, {"axis", 1}}); }, Rejects("given twice"));
  EXPECT_THAT([&] { call("cast", {x}); }, Rejects("'dtype' is required"));
  EXPECT_THAT([&] { call("pad", {x, ints({2, 2}, {0, 0, 0, 0})}, {{"mode", "egde"}}); },
              Rejects("did you mean 'edge'?"));
  EXPECT_EQ(call("cast", {x}, {{"dtype", "int8"}}).dtype(), DType::int8);
}

TEST_P(Calls, CheckTheirInputs) {
  const Tensor x = counting({2});
  EXPECT_THAT([&] { call("add", {x}); }, Rejects("input 'y' is missing"));
  EXPECT_THAT([&] { call("add", {x, x, x}); }, Rejects("at most 2 inputs, but is given 3"));
  EXPECT_THAT([&] { call("stack", {}); }, Rejects("at least 1 input"));
  EXPECT_THAT([&] { call("reshape", {x, x}); }, Rejects("'shape' must hold integers, not float32"));
  EXPECT_THAT([&] { call_all("add", {x, x}, {}, 2); }, Rejects("1 output, but is asked for 2"));
}

TEST(RepeatedCalls, FollowNoPrecedentOfAnotherTypeOrLayout) {
  const Tensor square = counting({2, 2});
  for (int round = 0; round < 2; ++round) {
    EXPECT_THAT(square + square, IsTensor(floats({2, 2}, {0, 2, 4, 6})));
    EXPECT_THAT(square + ops::transpose(square), IsTensor(floats({2, 2}, {0, 3, 3, 6})));
    EXPECT_THAT(square + counting({2, 1}), IsTensor(floats({2, 2}, {0, 1, 3, 4})));
    EXPECT_THAT(square + counting({2, 2}, DType::int8), IsTensor(floats({2, 2}, {0, 2, 4, 6})));
    EXPECT_THAT([&] { static_cast<void>(square + counting({4})); }, Rejects("broadcast"));
  }
  for (int round = 0; round < 2; ++round) {
    EXPECT_THAT(ops::less(scalar(1), scalar(2)), IsTensor(runtime().tensor(true)));
    EXPECT_THAT(ints({}, {1}) / ints({}, {2}), IsTensor(scalar(0.5)));
  }
}

TEST(RepeatedCalls, GoToTheKernelOfAPluginThatIsLoadedLater) {
  const Runtime own;
  const Tensor x = own.tensor(2.0F);
  for (int round = 0; round < 2; ++round) {
    EXPECT_EQ(ops::negative(x).item<float>(), -2);
  }
  own.load(test_plugin("core_overriding"));
  EXPECT_EQ(ops::negative(x).item<float>(), 2);
}

TEST_P(Calls, TakeNumbersForAnInput) {
  EXPECT_THAT(call("reshape", {counting({4})}, {{"shape", {2, -1}}}), IsTensor(counting({2, 2})));
}

TEST_P(Calls, ConvertInputsAsTheDtypeHookAsks) {
  EXPECT_THAT(call("add", {ints({2}, {1, 2}), floats({}, {0.5})}),
              IsTensor(floats({2}, {1.5, 2.5})));
}

TEST_P(Calls, DecomposeWhereEveryKernelDeclines) {
  Probed probed;
  EXPECT_THAT(probed.call(GetParam(), "probe.scale", {counting({3}), scalar(2)}).to_doubles(),
              testing::ElementsAre(0, 2, 4));
  EXPECT_EQ(probed.logged["scaled"], 0);
}

TEST_P(Calls, BlameAPluginThatBreaksItsContract) {
  const Probed probed;
  const auto calling = [&](const char* op) -> std::function<void()> {
    return [&probed, op] { static_cast<void>(probed.call(GetParam(), op, {counting({3})})); };
  };
  EXPECT_THAT(calling("probe.open"), Fails(ErrorCode::plugin_fault, "left output 'y' open"));
  EXPECT_THAT(calling("probe.endless"), Fails(ErrorCode::plugin_fault, "leads back to itself"));
  EXPECT_THAT(calling("probe.stray"), Fails(ErrorCode::plugin_fault, "reaches outside"));
  EXPECT_THAT(calling("probe.misshapen"),
              Fails(ErrorCode::plugin_fault, "gives float32 () for output 'y'"));
}

TEST_P(Calls, GoOnAfterASizeThatDependsOnData) {
  const Program positives = [](const Tensors& in) {
    const Tensor places = ops::squeeze(ops::nonzero(in[0] > 0), {.axes = {0}});
    return Tensors{ops::take(in[0], places) * 2, ops::shape(places)};
  };
  const Tensors some = run(positives, {floats({4}, {1, -2, 3, 0})});
  EXPECT_THAT(some[0], IsTensor(floats({2}, {2, 6})));
  EXPECT_THAT(some[1], IsTensor(ints({1}, {2})));
  EXPECT_THAT(run(positives, {floats({1}, {-1})})[0], IsTensor(floats({0}, {})));
}

TEST_P(Calls, RunTheBranchThatIsChosen) {
  const Tensors x = {counting({3})};
  const Graph total = trace([](const Tensors& in) { return Tensors{ops::sum(in[0])}; }, x);
  const Graph same = trace([](const Tensors& in) { return in; }, x);
  const Program choose = [&](const Tensors& in) {
    return Tensors{ops::if_(in[0], total, same, {.captures = {in[1] + 1}})[0] * 2};
  };
  EXPECT_THAT(run(choose, {runtime().tensor(true), x[0]})[0], IsTensor(scalar(12)));
  EXPECT_THAT(run(choose, {runtime().tensor(false), x[0]})[0], IsTensor(floats({3}, {2, 4, 6})));
}

TEST(EagerCalls, KeepTheDtypeOfATensorBesideANumber) {
  const Tensor bytes = tensor(DType::uint8, {1}, {250});
  EXPECT_THAT(bytes + 1, IsTensor(tensor(DType::uint8, {1}, {251})));
  EXPECT_THAT(bytes * 0.5, IsTensor(floats({1}, {125})));
  EXPECT_THAT([&] { return bytes + 300; }, Rejects("300 does not fit in uint8"));
}

TEST(EagerCalls, RefuseATensorOfAnotherRuntime) {
  EXPECT_THAT([] { return scalar(1) + Runtime().tensor(1.0F); }, Rejects("another runtime"));
}

TEST(Gradients, CannotReadWhatTheyDidNotSave) {
  const Probed probed;
  const Tensor x = probed.own(counting({2}));
  const auto differentiate = [&] {
    return probed.runtime.op("probe.forgetful")
        .gradient({.inputs = {x}, .attributes = {}, .outputs = {x}}, Tensors{x}, {true});
  };
  EXPECT_THAT(differentiate, Fails(ErrorCode::plugin_fault, "must declare what it saves"));
}

TEST(Observers, SeeTheHostsCallsButNotWhatCarriesThemOut) {
  struct Recorder : CallObserver {
    void observe_call(const Operator& op, const Operator::Record& call) override {
      seen.push_back(op.name());
      static_cast<void>(-call.outputs[0]);
    }
    void observe_copy(const Tensor& /*from*/, const Tensor& /*to*/) override {
      seen.emplace_back("copy");
    }
    std::vector<std::string> seen;
  } recorder;

  const Probed probed;
  const Tensor x = probed.own(counting({2}));
  observe_calls(&recorder);
  static_cast<void>(probed.runtime.call("probe.same", {x, x}).dense().clone());
  static_cast<void>(probed.runtime.op("probe.same").decompose(Tensors{x, x}));
  EXPECT_EQ(observe_calls(nullptr), &recorder);
  EXPECT_THAT(recorder.seen, testing::ElementsAre("probe.same", "copy", "add"));
}

}  // namespace
}  // namespace tenon::test
