// Transfers, ordering and placement, on a device whose memory and stream are like a GPU's.

#include <algorithm>
#include <mutex>
#include <thread>

#include "support/folders.hpp"
#include "support/modes.hpp"

namespace tenon::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

/// A runtime with the toy device, whose stream lags well behind the host.
class Toy : public testing::Test {
 protected:
  Runtime open(bool strict) {
    const auto log = [this](LogLevel level, std::string_view message) {
      const std::scoped_lock lock(mutex_);
      (level == LogLevel::warning ? warnings_ : notes_).emplace_back(message);
    };
    const Runtime opened({.threads = 1,
                          .log = log,
                          .strict_placement = strict,
                          .plugin_options = {{"toy.latency_us", "300"}}});
    opened.load(test_plugin("toy_device"));
    return opened;
  }

  Tensor on_toy(std::initializer_list<float> elements) {
    return runtime_.tensor(elements).to(toy_);
  }

  [[nodiscard]] int64_t waits() const { return std::ranges::count(notes_, "toy: the host waits"); }

  [[nodiscard]] int64_t replays() const {
    return std::ranges::count(notes_, "toy: a recording is replayed");
  }

  /// ((x + 1) * x - x) * 2 + x, which is 2x² + x.
  Graph polynomial() {
    GraphBuilder builder(runtime_);
    const Tensor x = builder.input("x", DType::float32, {"N"});
    Tensor y = runtime_.call("add", {x, runtime_.tensor(1.0F)});
    y = runtime_.call("subtract", {runtime_.call("multiply", {y, x}), x});
    y = runtime_.call("multiply", {y, runtime_.tensor(2.0F)});
    builder.output("y", runtime_.call("add", {y, x}));
    return builder.finish();
  }

  std::mutex mutex_;
  std::vector<std::string> notes_;
  std::vector<std::string> warnings_;
  Runtime runtime_ = open(false);
  Device toy_ = runtime_.device("toy");
};

class ToyInEveryMode : public Toy, public testing::WithParamInterface<Mode> {
 protected:
  /// abs(x + x) * x, of which the device lacks the middle step.
  static Function with_a_gap(const Runtime& runtime) {
    GraphBuilder builder(runtime);
    const Tensor x = builder.input("x", DType::float32, {"N"});
    const Tensor size = runtime.call("abs", {runtime.call("add", {x, x})});
    builder.output("y", runtime.call("multiply", {size, x}));
    return runtime.compile(builder.finish(), {.mode = GetParam(), .device = "toy"});
  }
};

INSTANTIATE_TEST_SUITE_P(, ToyInEveryMode, every_mode(), mode_name);

TEST_F(Toy, EndsALoanOnlyWhenTheWorkOnItIsDone) {
  const Tensor owner = on_toy({1, 2});
  const int64_t before = waits();
  int64_t waits_at_release = 0;
  const Tensor doubled = [&] {
    const Tensor x = Tensor::over(toy_, DType::float32, {2}, const_cast<void*>(owner.data()), {},
                                  [&] { waits_at_release = waits(); });
    return runtime_.call("add", {x, x});
  }();
  EXPECT_EQ(waits_at_release, before + 1);
  EXPECT_THAT(doubled.to_vector<float>(), ElementsAre(2, 4));
}

TEST_F(Toy, HasMemoryThatTheHostCannotRead) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const Tensor x = on_toy({1.0F});
  EXPECT_FALSE(toy_.has_host_memory());
  EXPECT_DEATH(std::exit(*static_cast<const volatile char*>(x.data()) * 0), "");
}

TEST_F(Toy, TransfersScalarsEmptyTensorsAndViews) {
  EXPECT_EQ(runtime_.tensor(7.0F).to(toy_).item<float>(), 7.0F);
  EXPECT_EQ(Tensor::empty(runtime_, DType::int8, {3, 0}).to(toy_).to(runtime_).shape(),
            Shape({3, 0}));

  const Tensor matrix = runtime_.tensor({1, 2, 3, 4, 5, 6}, {2, 3});
  EXPECT_THAT(runtime_.call("transpose", {matrix}).to(toy_).to_vector<int>(),
              ElementsAre(1, 4, 2, 5, 3, 6));

  const Tensor view = runtime_.call("transpose", {matrix.to(toy_)});
  EXPECT_EQ(view.device(), toy_);
  EXPECT_FALSE(view.is_dense());
  EXPECT_THAT(view.to_vector<int>(), ElementsAre(1, 4, 2, 5, 3, 6));
  EXPECT_THAT(warnings_, testing::IsEmpty());
}

TEST_F(Toy, IsDoneWithHostMemoryWhenATransferReturns) {
  std::vector<float> buffer = {1, 2};
  const Tensor copy = Tensor::over(runtime_, DType::float32, {2}, buffer.data()).to(toy_);
  std::ranges::fill(buffer, -1.0F);
  EXPECT_THAT(copy.to_vector<float>(), ElementsAre(1, 2));
}

TEST_F(Toy, MakesTheHostWaitOnlyForAResult) {
  Tensor total = on_toy({0.0F, 100.0F});
  for (int step = 1; step <= 10; ++step) {
    total = runtime_.call("add", {total, runtime_.tensor(static_cast<float>(step))});
  }
  EXPECT_EQ(waits(), 0);
  EXPECT_THAT(total.to_vector<float>(), ElementsAre(55, 155));
  EXPECT_EQ(waits(), 1);
}

TEST_F(Toy, OrdersACopyBetweenTwoDevicesWithEvents) {
  Tensor source = on_toy({1.0F, 3.0F});
  for (int step = 0; step < 10; ++step) {
    source = runtime_.call("add", {source, source});
  }

  const Tensor copy = source.to(runtime_.device("toy:1"));
  source.assign(runtime_.tensor({0.0F, 0.0F}));
  EXPECT_EQ(waits(), 0);
  EXPECT_EQ(copy.device().name(), "toy:1");
  EXPECT_THAT(copy.to_vector<float>(), ElementsAre(1024, 3072));
}

TEST_F(Toy, RefusesAnIndexOrOptionThatItLacks) {
  EXPECT_THAT([&] { static_cast<void>(runtime_.device("toy:2")); }, Rejects("there are only 2"));

  const Runtime other({.plugin_options = {{"toy.latency_us", "soon"}}});
  other.load(test_plugin("toy_device"));
  EXPECT_THAT([&] { static_cast<void>(other.device("toy")); }, Rejects("not 'soon'"));
}

TEST_F(Toy, FallsBackForADTypeThatItLacksAndSaysSoOnce) {
  const Tensor x = runtime_.tensor({1.5, 2.5}).to(toy_);
  const Tensor sum = runtime_.call("add", {runtime_.call("add", {x, x}), x});
  EXPECT_EQ(sum.device(), toy_);
  EXPECT_THAT(sum.to_vector<double>(), ElementsAre(4.5, 7.5));
  EXPECT_THAT(warnings_,
              ElementsAre(HasSubstr("add: no kernel on toy takes this call in float64")));
}

TEST_P(ToyInEveryMode, RunsAGraphWithoutWaiting) {
  const Function function = runtime_.compile(polynomial(), {.mode = GetParam(), .device = toy_});
  const Tensor y = function({{"x", runtime_.tensor({1.0F, 2.0F})}})["y"];
  EXPECT_EQ(waits(), 0);
  EXPECT_EQ(y.device(), toy_);
  EXPECT_THAT(y.to_vector<float>(), ElementsAre(3, 10));
  EXPECT_THAT(warnings_, testing::IsEmpty());
}

TEST_P(ToyInEveryMode, FallsBackToTheHostAndSaysSoOnce) {
  const Function function = with_a_gap(runtime_);
  for (const float x : {-1.0F, 2.0F, -3.0F}) {
    const Tensor y = function({{"x", on_toy({x})}})["y"];
    EXPECT_EQ(y.device(), toy_);
    EXPECT_EQ(y.item<float>(), 2 * std::abs(x) * x);
  }
  EXPECT_THAT(warnings_, ElementsAre(HasSubstr("abs: no kernel on toy")));
  EXPECT_EQ(replays(), 0);
}

TEST_P(ToyInEveryMode, RefusesToFallBackWhenPlacementIsStrict) {
  const Runtime strict = open(true);
  EXPECT_THAT([&] { with_a_gap(strict)({{"x", strict.tensor({1.0F})}}); },
              Fails(ErrorCode::unsupported, "strict placement forbids"));
  EXPECT_THAT(warnings_, testing::IsEmpty());
}

TEST_F(Toy, ReplaysACompiledPlanOnNewInputsAndLeavesOldResultsAlone) {
  const Function function = runtime_.compile(polynomial(), {.device = toy_});
  Tensors results;
  for (const float x : {1.0F, 2.0F, 3.0F, 4.0F}) {
    results.push_back(function({{"x", on_toy({x, -x})}})["y"]);
  }
  function.trim();

  EXPECT_EQ(replays(), 3);
  EXPECT_EQ(waits(), 0);
  EXPECT_THAT(results[0].to_vector<float>(), ElementsAre(3, 1));
  EXPECT_THAT(results[1].to_vector<float>(), ElementsAre(10, 6));
  EXPECT_THAT(results[2].to_vector<float>(), ElementsAre(21, 15));
  EXPECT_THAT(results[3].to_vector<float>(), ElementsAre(36, 28));
}

TEST_F(Toy, ReplaysIntoTheHostsBufferWhileTheArenaChanges) {
  const Function function = runtime_.compile(polynomial(), {.device = toy_});
  for (const int64_t count : {1, 1, 1, 1000, 1, 1, 1000, 1000}) {
    const auto x = static_cast<float>(notes_.size());
    const std::vector<float> input(count, x);
    std::vector<float> output(count);
    function({{"x", runtime_.tensor(std::span(input))}},
             {.outputs = {{"y", Tensor::over(runtime_, DType::float32, {count}, output.data())}}});
    EXPECT_THAT(output, testing::Each((2 * x * x) + x));
  }
  EXPECT_EQ(replays(), 6);
}

TEST_F(Toy, ServesOneFunctionToManyThreads) {
  const Function function = runtime_.compile(polynomial(), {.device = toy_});
  std::vector<std::jthread> callers;
  for (const float x : {1.0F, 2.0F, 3.0F}) {
    callers.emplace_back([&, x] {
      for (int run = 0; run < 10; ++run) {
        EXPECT_EQ(function({{"x", on_toy({x})}})["y"].item<float>(), (2 * x * x) + x);
      }
    });
  }
}

}  // namespace
}  // namespace tenon::test
