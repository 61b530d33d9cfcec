#include <malloc.h>

#include <atomic>
#include <thread>

#include "probed.hpp"

// NOLINTNEXTLINE(bugprone-reserved-identifier): the sanitizers define it.
extern "C" [[gnu::weak]] size_t __sanitizer_get_current_allocated_bytes();

namespace tenon::test {
namespace {

class Functions : public testing::TestWithParam<Mode> {
 protected:
  /// sum = x + y, over rows of two; turned = the transpose of x.
  static Function make(size_t plan_cache_size = 64) {
    GraphBuilder builder(runtime());
    const Tensor x = builder.input("x", DType::float32, {"N", 2});
    builder.output("sum", x + builder.input("y", DType::float32, {"N", 2}));
    builder.output("turned", ops::transpose(x));
    return runtime().compile(builder.finish(),
                             {.mode = GetParam(), .plan_cache_size = plan_cache_size});
  }

  const Function function_ = make();
  const Tensor x_ = counting({2, 2});
};

INSTANTIATE_TEST_SUITE_P(, Functions, every_mode(), mode_name);

TEST_P(Functions, NameWhatIsWrongWithTheirInputs) {
  const auto calling = [this](const NamedTensors& inputs) -> std::function<void()> {
    return [this, inputs] { function_(inputs); };
  };
  EXPECT_THAT(calling({{"x", x_}}), Rejects("input 'y' is missing"));
  EXPECT_THAT(calling({{"x", x_}, {"Y", x_}}), Rejects("no input 'Y'; did you mean 'y'?"));
  EXPECT_THAT(calling({{"x", x_}, {"y", counting({2, 2}, DType::int64)}}),
              Rejects("input 'y' must be float32, but is int64: convert it first"));
  EXPECT_THAT(calling({{"x", x_}, {"y", counting({2})}}),
              Rejects("input 'y' must have the shape (N, 2), but has (2,)"));
  EXPECT_THAT(calling({{"x", x_}, {"y", counting({1, 2})}}),
              Rejects("'N' is 2 in input 'x', but 1 in input 'y'"));
}

TEST_P(Functions, ReturnTensorsThatShareNothing) {
  const NamedTensors first = function_({{"y", ops::transpose(x_)}, {"x", x_}});
  function_({{"x", x_ + 5}, {"y", x_}});
  x_.assign(ops::zeros_like(x_));

  EXPECT_THAT(first["sum"], IsTensor(floats({2, 2}, {0, 3, 3, 6})));
  EXPECT_THAT(first["turned"], IsTensor(floats({2, 2}, {0, 2, 1, 3})));
}

TEST_P(Functions, WriteIntoTheHostsTensorsEvenOverAnInput) {
  const Tensor turned = Tensor::empty(runtime(), DType::float32, {2, 2});
  const NamedTensors outputs =
      function_({{"x", x_}, {"y", x_}}, {.outputs = {{"sum", x_}, {"turned", turned}}});

  EXPECT_TRUE(outputs["sum"].is(x_));
  EXPECT_THAT(x_, IsTensor(floats({2, 2}, {0, 2, 4, 6})));
  EXPECT_THAT(turned, IsTensor(floats({2, 2}, {0, 2, 1, 3})));
  EXPECT_THAT([&] { function_({{"x", x_}, {"y", x_}}, {.outputs = {{"sum", counting({4})}}}); },
              Rejects("output 'sum' is float32 (2, 2)"));
}

TEST_P(Functions, StopWhenCancelledAndRunAgainAfterwards) {
  std::stop_source stop;
  stop.request_stop();
  const NamedTensors inputs = {{"x", x_}, {"y", x_}};
  EXPECT_THAT([&] { function_(inputs, {.cancellation = {.stop = stop.get_token()}}); },
              Fails(ErrorCode::cancelled, "cancelled"));
  EXPECT_THAT(
      [&] { function_(inputs, {.cancellation = {.deadline = std::chrono::steady_clock::now()}}); },
      Fails(ErrorCode::cancelled, "deadline"));
  EXPECT_THAT(function_(inputs)["sum"], IsTensor(x_ * 2));
}

TEST_P(Functions, ServeEightThreadsAtOnce) {
  const Function shared = make(3);
  std::atomic<int> right = 0;
  {
    std::vector<std::jthread> threads;
    threads.reserve(8);
    for (int thread = 0; thread < 8; ++thread) {
      threads.emplace_back([&, thread] {
        for (int call = 0; call < 200; ++call) {
          const int64_t rows = 1 + ((thread + call) % 5);
          const Tensor x = counting({rows, 2});
          const double last = shared({{"x", x}, {"y", x}})["sum"].to_doubles().back();
          right += last == static_cast<double>(2 * ((2 * rows) - 1)) ? 1 : 0;
        }
      });
    }
  }
  EXPECT_EQ(right, 8 * 200);
  EXPECT_EQ(shared.cached_plan_count(), 3);
}

size_t heap_bytes() {
  if (__sanitizer_get_current_allocated_bytes != nullptr) {
    return __sanitizer_get_current_allocated_bytes();
  }
#if __GLIBC_PREREQ(2, 33)
  return mallinfo2().uordblks;
#else
  return mallinfo().uordblks;
#endif
}

TEST(Endurance, MemoryStaysFlatOverEverChangingShapes) {
  const Program program = [](const Tensors& in) {
    return Tensors{ops::sum(ops::reshape(in[0] + 1, ops::shape(in[0])), {.axes = {0}})};
  };
  const Function function = runtime().compile(trace(program, {scalar(0)}));
  const auto run_shapes = [&function](int64_t first, int64_t last) {
    for (int64_t index = first; index < last; ++index) {
      const Shape shape = {1 + (index % 3), index % 2, index / 2};
      const Tensor x = ops::broadcast_to(
          scalar(1), index % 2 == 0 ? shape : Shape{1 + (index % 7), 1, index % 499});
      ASSERT_EQ(function.run(Tensors{x})[0].rank(), 2);
    }
  };

  run_shapes(0, 10'000);
  const size_t before = heap_bytes();
  run_shapes(10'000, 100'000);
  EXPECT_LT(heap_bytes(), before + (1 << 20));
}

}  // namespace
}  // namespace tenon::test
