#include <chrono>

#include "cases.hpp"

namespace tenon::test {
namespace {

TEST(Loop, EndsAtItsDeadline) {
  const Program same = [](const Tensors& in) { return Tensors{in[1], in[2]}; };
  const Graph body = trace(same, {ints({}, {0}), flags({}, {1}), scalar(0)});
  const Program endless = [&](const Tensors& in) {
    return Tensors{op("loop", {{}, {}, in[0]}, {{"body", body}, {"states", 1}})};
  };

  for (const Mode mode : {Mode::eager, Mode::graph, Mode::compiled}) {
    const Function function = runtime().compile(trace(endless, {scalar(0)}), {.mode = mode});
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(20);
    const auto run = [&] {
      (void)function.run(Tensors{scalar(1)}, {.cancellation = {.deadline = deadline}});
    };
    EXPECT_THAT(run, Fails(ErrorCode::cancelled, "deadline"));
  }
}

}  // namespace
}  // namespace tenon::test
