#include <thread>

#include "probed.hpp"

namespace tenon::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::Not;

constexpr DType kFloat = DType::float32;

/// Keeps every row that it is given, of a batch of sequences of pairs, and adds them up. A call
/// fails after the rows are appended if `pick` is out of range.
Graph history(const Runtime& owner = runtime()) {
  GraphBuilder builder(owner);
  const Tensor rows = builder.input("rows", kFloat, {"N", "new", 2});
  const Tensor past = builder.input("past", kFloat, {"N", "old", 2});
  const Tensor present = ops::concat({past, rows}, {.axis = 1});
  builder.output("present", present);
  builder.output("picked", ops::take(ops::sum(present, {.axes = {1, 2}}),
                                     builder.input("pick", DType::int64, {})));
  return builder.finish();
}

Graph running_total(const PartialShape& shape) {
  GraphBuilder builder(runtime());
  const Tensor x = builder.input("x", kFloat, {"N", 2});
  const Tensor next = builder.input("total", kFloat, shape) + x;
  builder.output("next", next);
  builder.output("y", next * 10);
  return builder.finish();
}

std::vector<std::string> operators_of(const PlanInfo& plan) {
  std::vector<std::string> steps;
  steps.reserve(plan.steps.size());
  for (const StepInfo& step : plan.steps) {
    steps.push_back(step.ops.empty() ? "a copy" : step.ops[0] + " by " + step.plugin);
  }
  return steps;
}

class Sessions : public testing::TestWithParam<Mode> {
 protected:
  static Function compile(const Graph& graph, std::vector<StatePair> state) {
    return graph.runtime().compile(graph, {.mode = GetParam(), .state = std::move(state)});
  }

  static Session recalling() { return compile(history(), {{"past", "present"}}).session(); }

  /// Gives the first sequence of two the row (value, 0), and the second (0, -value).
  static double feed(Session& session, double value, int64_t pick = 0) {
    const NamedTensors outputs =
        session({{"rows", floats({2, 1, 2}, {value, 0, 0, -value})}, {"pick", ints({}, {pick})}});
    return outputs["picked"].item<float>();
  }
};

INSTANTIATE_TEST_SUITE_P(, Sessions, every_mode(), mode_name);

TEST_P(Sessions, StartEmptyAndKeepEveryRow) {
  Session session = recalling();
  EXPECT_EQ(session.length(), 0);
  EXPECT_EQ(feed(session, 1), 1);
  EXPECT_EQ(feed(session, 2, 1), -3);
  EXPECT_THAT(session.state()["past"], IsTensor(floats({2, 2, 2}, {1, 0, 2, 0, 0, -1, 0, -2})));

  const NamedTensors outputs = session({{"rows", counting({2, 3000, 2})}, {"pick", ints({}, {0})}});
  EXPECT_EQ(outputs.size(), 1);
  EXPECT_EQ(session.length(), 3002);
  EXPECT_THAT(ops::slice(session.state()["past"], {1}, {3}, {.axes = {1}}),
              IsTensor(floats({2, 2, 2}, {2, 0, 0, 1, 0, -2, 6000, 6001})));
}

TEST_P(Sessions, StartAsZerosOfTheBatchAtHand) {
  for (const PartialShape& shape : {PartialShape{"N", 2}, {"?", 2}, {"?", "?"}}) {
    Session session = compile(running_total(shape), {{"total", "next"}}).session();
    session({{"x", counting({3, 2})}});
    EXPECT_THAT(session({{"x", counting({3, 2})}})["y"], IsTensor(counting({3, 2}) * 20));
  }
}

TEST_P(Sessions, FindGrowthThatOnlyARunShows) {
  GraphBuilder builder(runtime());
  const Tensor x = builder.input("x", kFloat, {"?"});
  const Tensor both = ops::concat({builder.input("seen", kFloat, {"?"}), x});
  builder.output("distinct", ops::unique(both));

  Session session = compile(builder.finish(), {{"seen", "distinct"}}).session();
  session({{"x", floats({3}, {7, 5, 7})}});
  session({{"x", floats({2}, {6, 5})}});
  EXPECT_THAT(session.state()["seen"].to_doubles(), ElementsAre(5, 6, 7));
}

TEST_P(Sessions, SlideAWindowOverTheirRows) {
  GraphBuilder builder(runtime());
  const Tensor x = builder.input("x", kFloat, {2, 1});
  const Tensor all = ops::concat({builder.input("window", kFloat, {2, "?"}), x}, {.axis = 1});
  builder.output("last", ops::slice(all, {-3}, {INT64_MAX}, {.axes = {1}}));
  builder.output("sums", ops::sum(all, {.axes = {1}}));

  Session session = compile(builder.finish(), {{"window", "last"}}).session();
  for (int step = 1; step < 5000; ++step) {
    const double sum = step < 4 ? step * (step + 1) / 2.0 : (4.0 * step) - 6;
    const Tensor column = floats({2, 1}, {1.0 * step, -1.0 * step});
    ASSERT_THAT(session({{"x", column}})["sums"].to_doubles(), ElementsAre(sum, -sum));
  }
  EXPECT_THAT([&] { session.truncate(0); }, Rejects("'window' does not keep all its rows"));
}

TEST_P(Sessions, GoTheirOwnWaysOnceCopied) {
  Session first = recalling();
  feed(first, 1);
  Session second = first;
  EXPECT_EQ(feed(first, 10), 11);
  EXPECT_EQ(feed(second, 100), 101);
  EXPECT_EQ(feed(first, 0), 11);
}

TEST_P(Sessions, AreCutBackResetAndSet) {
  Session session = recalling();
  for (const double value : {1, 10, 100}) {
    feed(session, value);
  }
  const NamedTensors saved = session.state();

  session.truncate(1);
  EXPECT_EQ(feed(session, 5), 6);
  EXPECT_THAT([&] { session.truncate(3); }, Rejects("has the length 2"));
  session.reset();
  EXPECT_EQ(feed(session, 5), 5);

  session.set_state(saved);
  session.truncate(2);
  EXPECT_EQ(feed(session, 1000), 1011);
  EXPECT_EQ(ops::max(saved["past"]).item<float>(), 100);
  EXPECT_THAT([&] { session.set_state({{"past", counting({2, 3})}}); }, Rejects("'past' must be"));
  EXPECT_THAT([&] { session.set_state({{"pats", saved[0]}}); }, Rejects("'past'"));
}

TEST_P(Sessions, DoNotCutBackStateOfAFixedSize) {
  Session session = compile(running_total({"N", 2}), {{"total", "next"}}).session();
  session({{"x", counting({1, 2})}});
  EXPECT_THAT([&] { session.truncate(0); }, Rejects("'total' does not keep"));
}

/// The state `past` of any length, of which `step` makes the next with the input `x`.
Graph stepping(const std::function<Tensor(const Tensor& past, const Tensor& x)>& step) {
  GraphBuilder builder(runtime());
  const Tensor x = builder.input("x", kFloat, {"?"});
  builder.output("next", step(builder.input("past", kFloat, {"?"}), x));
  return builder.finish();
}

TEST_P(Sessions, DoNotCutBackRowsThatCallsHaveChangedMovedOrDropped) {
  const auto last_three = [](const Tensor& past, const Tensor& x) {
    const Tensor all = ops::concat({past, x});
    const Tensor start = ops::maximum(ops::shape(all) - 3, ints({}, {0}));
    return runtime().call("slice", {all, start, ints({1}, {INT64_MAX})});
  };
  for (const Graph& graph :
       {stepping([](auto& past, auto& x) { return ops::concat({x, past}); }),
        stepping([](auto& past, auto& x) { return ops::concat({past * 0.5F, x}); }),
        stepping(last_three)}) {
    Session session = compile(graph, {{"past", "next"}}).session();
    for (const double value : {1, 2, 3, 4}) {
      session({{"x", floats({1}, {value})}});
    }
    EXPECT_THAT([&] { session.truncate(1); }, Rejects("'past' does not keep all its rows"));
  }
}

TEST_P(Sessions, LeaveWholeWhatOnlyTheFirstCallMakes) {
  const auto branch = [](size_t chosen) {
    return trace([chosen](const Tensors& in) { return Tensors{in[chosen]}; },
                 {scalar(0), scalar(0)});
  };
  GraphBuilder builder(runtime());
  const Tensor x = builder.input("x", kFloat, {"?"});
  const Tensors operands = {builder.input("is_first", DType::boolean, {}), x,
                            builder.input("encoded", kFloat, {"?"})};
  builder.output("kept", runtime().call("if", operands,
                                        {{"then_branch", branch(0)}, {"else_branch", branch(1)}}));
  builder.output("all", ops::concat({builder.input("past", kFloat, {"?"}), x}));

  Session session = compile(builder.finish(), {{"encoded", "kept"}, {"past", "all"}}).session();
  session({{"x", floats({2}, {1, 2})}, {"is_first", runtime().tensor(true)}});
  EXPECT_THAT([&] { session.truncate(1); }, Rejects("'encoded' has yet to show"));
  session({{"x", floats({1}, {3})}, {"is_first", runtime().tensor(false)}});
  session.truncate(1);
  EXPECT_THAT(session.state()["encoded"].to_doubles(), ElementsAre(1, 2));
  EXPECT_THAT(session.state()["past"].to_doubles(), ElementsAre(1));
}

TEST_P(Sessions, StartEmptyEvenIfTheFirstCallAddsNothing) {
  GraphBuilder builder(runtime());
  const Tensor x = builder.input("x", kFloat, {"?"});
  const Tensor found = ops::take(x, ops::squeeze(ops::nonzero(x), {.axes = {0}}));
  builder.output("next", ops::concat({builder.input("past", kFloat, {"?"}), found}));

  Session session = compile(builder.finish(), {{"past", "next"}}).session();
  session({{"x", floats({2}, {0, 0})}});
  session({{"x", floats({2}, {0, 7})}});
  EXPECT_THAT(session.state()["past"].to_doubles(), ElementsAre(7));
  EXPECT_EQ(session.length(), 1);
}

TEST_P(Sessions, AskForASizeThatNothingFixes) {
  const auto halve = [](const Tensor& past, const Tensor& x) {
    return (past * 0.5F) + ops::sum(x);
  };
  Session session = compile(stepping(halve), {{"past", "next"}}).session();
  EXPECT_THAT(([&] { session({{"x", counting({3})}}); }), Rejects("'past' must be set"));

  session.set_state({{"past", counting({2})}});
  session({{"x", counting({3})}});
  EXPECT_THAT(session.state()["past"].to_doubles(), ElementsAre(3, 3.5));
}

TEST_P(Sessions, KeepTheirStateThroughAFailure) {
  Session session = recalling();
  EXPECT_THAT([&] { feed(session, 7, 2); }, Rejects("out of range"));
  feed(session, 1);
  EXPECT_THAT([&] { feed(session, 7, 2); }, Rejects("out of range"));

  const NamedTensors inputs = {{"rows", counting({2, 1, 2})}, {"pick", ints({}, {0})}};
  const Cancellation late{.deadline = std::chrono::steady_clock::now()};
  EXPECT_THAT([&] { session(inputs, {.cancellation = late}); },
              Fails(ErrorCode::cancelled, "deadline"));
  EXPECT_EQ(feed(session, 2), 3);
}

TEST_P(Sessions, KeepTheirStateWhenTheBudgetRunsOut) {
  const Runtime small({.memory_budget = 1 << 20});
  Session session = compile(history(small), {{"past", "present"}}).session();
  const auto feed_ones = [&](int64_t rows) {
    const NamedTensors inputs = {{"rows", ops::ones(small, Shape{1, rows, 2})},
                                 {"pick", small.tensor(int64_t{0})}};
    return session(inputs)["picked"].item<float>();
  };

  feed_ones(3);
  EXPECT_THAT([&] { feed_ones(100000); }, Fails(ErrorCode::out_of_memory, "budget"));
  EXPECT_EQ(feed_ones(1), 8);
}

TEST_P(Sessions, ShareNoMemoryWithTheirCallerOrWithin) {
  GraphBuilder builder(runtime());
  const Tensor x = builder.input("x", kFloat, {"?"});
  const Tensor left = ops::concat({builder.input("left", kFloat, {"?"}), x});
  builder.output("joined", left);
  builder.output("other", ops::concat({builder.input("right", kFloat, {"?"}), -x}));
  builder.output("latest", x);
  builder.output("before", builder.input("last", kFloat, {1}));
  const Function function =
      compile(builder.finish(), {{"left", "joined"}, {"right", "joined"}, {"last", "latest"}});

  Session session = function.session();
  const Tensor reused = floats({1}, {1});
  session({{"x", reused}});
  reused.assign(floats({1}, {2}));
  const NamedTensors outputs = session({{"x", reused}});
  EXPECT_THAT(outputs["other"].to_doubles(), ElementsAre(1, -2));
  EXPECT_THAT(outputs["before"].to_doubles(), ElementsAre(1));
  EXPECT_THAT(session.state()["right"].to_doubles(), ElementsAre(1, 2));
}

TEST_P(Sessions, LeaveTheirFunctionPure) {
  const Tensor whole = counting({1, 3, 2});
  const NamedTensors outputs =
      recalling().function()({{"past", ops::slice(whole, {0}, {1}, {.axes = {1}})},
                              {"rows", floats({1, 1, 2}, {8, 9})},
                              {"pick", ints({}, {0})}});
  EXPECT_THAT(outputs["present"], IsTensor(floats({1, 2, 2}, {0, 1, 8, 9})));
  EXPECT_THAT(whole, IsTensor(counting({1, 3, 2})));
}

TEST_P(Sessions, RefuseStateAmongTheInputsOrBuffers) {
  Session session = compile(running_total({"N", 2}), {{"total", "next"}}).session();
  const Tensor x = counting({1, 2});
  EXPECT_THAT(([&] { session({{"x", x}, {"total", x}}); }), Rejects("'total' is the session's"));
  EXPECT_THAT(([&] { session({{"x", x}}, {.outputs = {{"next", x}}}); }),
              Rejects("'next' is the session's"));
}

TEST(Session, AppendsWithoutAKernelOrACopy) {
  const auto steps = [](std::vector<StatePair> state) {
    const Function function = runtime().compile(history(), {.state = std::move(state)});
    return operators_of(function.warm(
        {{.name = "rows", .shape = {2, 1, 2}}, {.name = "past", .shape = {2, 5, 2}}}));
  };
  EXPECT_THAT(steps({}), Contains("concat by layout"));
  EXPECT_THAT(steps({{"past", "present"}}),
              testing::AllOf(Contains("concat by "), Not(Contains("concat by layout"))));
}

TEST(Session, WarmsThePlanOfItsNextCall) {
  const Function function = runtime().compile(history(), {.state = {{"past", "present"}}});
  Session session = function.session();
  session.warm({{.name = "rows", .shape = {2, 4, 2}}});
  session({{"rows", counting({2, 4, 2})}, {"pick", ints({}, {0})}});
  EXPECT_EQ(function.cached_plan_count(), 1);
}

TEST(Session, NeedsPairsThatFit) {
  const auto compiling = [](const char* input, const char* output) {
    return [=] { static_cast<void>(runtime().compile(history(), {.state = {{input, output}}})); };
  };
  EXPECT_THAT(compiling("pasta", "present"), Rejects("input 'pasta'"));
  EXPECT_THAT(compiling("past", "future"), Rejects("output 'future'"));
  EXPECT_THAT(compiling("past", "picked"),
              Rejects("output 'picked' cannot be the next value of the input 'past'"));
  EXPECT_THAT(compiling("pick", "picked"), Rejects("it is float32 (), and the input is int64 ()"));
}

TEST(SessionThreads, EachHasItsOwnCopyOfOnePrompt) {
  Session prompt = runtime().compile(history(), {.state = {{"past", "present"}}}).session();
  prompt({{"rows", floats({1, 1, 2}, {1000, 0})}, {"pick", ints({}, {0})}});

  std::vector<std::jthread> threads;
  for (const double own : {1, 2, 3, 4}) {
    threads.emplace_back([&prompt, own] {
      Session session = prompt;
      const NamedTensors inputs = {{"rows", floats({1, 1, 2}, {own, 0})}, {"pick", ints({}, {0})}};
      for (int step = 1; step <= 100; ++step) {
        ASSERT_EQ(session(inputs)["picked"].item<float>(), 1000 + (own * step));
      }
    });
  }
}

TEST(SessionThreads, ASecondCallerIsRefused) {
  Session session =
      runtime().compile(running_total({"N", 2}), {.state = {{"total", "next"}}}).session();
  const NamedTensors inputs = {{"x", counting({1, 2})}};
  const auto intrude = [&](const TimedStep& /*step*/) {
    std::jthread([&] {
      EXPECT_THAT([&] { session(inputs); }, Rejects("in use by another thread"));
      EXPECT_THAT([&] { static_cast<void>(session.state()); }, Rejects("in use"));
    }).join();
  };

  session(inputs, {.on_step = intrude});
  EXPECT_THAT(session.state()["total"], IsTensor(counting({1, 2})));
}

}  // namespace
}  // namespace tenon::test
