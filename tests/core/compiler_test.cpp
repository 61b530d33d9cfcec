#include "probed.hpp"

namespace tenon::test {
namespace {

using testing::ElementsAre;

TEST(Compiler, FusesAnElementwiseChainIntoOneStep) {
  const Program chain = [](const Tensors& in) {
    const Tensor shifted = in[0] + in[1];
    return Tensors{ops::relu(shifted) * shifted};
  };
  const Tensors inputs = {counting({2, 2}), floats({2}, {-1, -2})};
  EXPECT_THAT(compiled_steps(chain, inputs), ElementsAre("add+relu+multiply"));
  EXPECT_THAT(run_in(Mode::compiled, chain, inputs)[0], IsTensor(floats({2, 2}, {0, 0, 1, 1})));
}

TEST(Compiler, KeepsAValueThatIsUsedOutsideItsChain) {
  const Program chain = [](const Tensors& in) {
    const Tensor negated = -in[0];
    return Tensors{ops::exp(negated), negated};
  };
  EXPECT_THAT(compiled_steps(chain, {counting({4})}), ElementsAre("negative", "exp"));
}

TEST(Compiler, FoldsShapesAndViewsAway) {
  const Program program = [](const Tensors& in) {
    const Tensor count = ops::prod(ops::shape(ops::exp(in[0])), {.keepdims = true});
    return Tensors{ops::sum(ops::reshape(in[0], count))};
  };
  EXPECT_THAT(compiled_steps(program, {counting({2, 3})}), ElementsAre("sum"));
}

TEST(Compiler, DropsDeadAndRepeatedWorkButNoSideEffect) {
  Probed probed;
  const auto ticks_of = [&](const char* op, Mode mode) {
    const Program program = [&](const Tensors& in) {
      probed.runtime.call(op, {-in[0]});
      return Tensors{probed.runtime.call(op, in) + probed.runtime.call(op, in)};
    };
    probed.logged.clear();
    run_in(mode, program, {probed.own(scalar(1))});
    return probed.logged["tick"];
  };
  EXPECT_EQ(ticks_of("probe.pure", Mode::graph), 2);
  EXPECT_EQ(ticks_of("probe.pure", Mode::compiled), 1);
  EXPECT_EQ(ticks_of("probe.tick", Mode::compiled), 3);
}

TEST(Compiler, AppliesAPluginsRewriteAndFusesItsResult) {
  const Probed probed;
  const Program program = [&](const Tensors& in) {
    return Tensors{ops::abs(probed.runtime.call("probe.twice", in))};
  };
  const Tensors inputs = {probed.own(floats({2}, {-1, 3}))};
  EXPECT_THAT(compiled_steps(program, inputs), ElementsAre("add+abs"));
  EXPECT_THAT(run_in(Mode::compiled, program, inputs)[0].to_doubles(), ElementsAre(2, 6));
}

TEST(Compiler, PacksAFoldedConstantOnceForEveryShape) {
  Probed probed;
  GraphBuilder builder(probed.runtime);
  const Tensor factors = builder.constant(ops::ones(probed.runtime, {1000})) * 3;
  builder.output("y",
                 probed.runtime.call("probe.scale", {builder.input("x", DType::float32), factors}));

  const Function function = probed.runtime.compile(builder.finish(), {.plan_cache_size = 2});
  for (const int64_t size : {2, 3, 4, 5, 2}) {
    EXPECT_EQ(function({{"x", probed.own(counting({size}))}})[0].to_doubles()[1], 3);
  }
  EXPECT_EQ(probed.logged["packed"], 1);
  EXPECT_EQ(probed.logged["scaled"], 5);
  EXPECT_EQ(function.cached_plan_count(), 2);
}

TEST(Compiler, ReusesMemoryWithinOneArena) {
  const Program chain = [](const Tensors& in) {
    Tensor x = in[0];
    for (int step = 0; step < 10; ++step) {
      x = ops::cumsum(-x, {.axis = 0});
    }
    return Tensors{ops::sum(x)};
  };
  const Function function = runtime().compile(trace(chain, {scalar(0)}));
  const PlanInfo plan = function.warm({{.name = "in0", .shape = {1024}}});
  EXPECT_EQ(plan.steps.size(), 21);
  EXPECT_EQ(plan.arena_bytes, 2 * 1024 * 4);
}

TEST(Compiler, NeverOverwritesAValueThatAViewStillShows) {
  const Program program = [](const Tensors& in) {
    const Tensor inner = ops::cumsum(in[0], {.axis = 0});
    return Tensors{ops::cumsum(inner + ops::transpose(inner), {.axis = 0})};
  };
  EXPECT_THAT(run_in(Mode::compiled, program, {counting({2, 2})})[0],
              IsTensor(floats({2, 2}, {0, 3, 3, 11})));
}

TEST(Endurance, AHundredThousandNodesArePlanned) {
  const Program chain = [](const Tensors& in) {
    Tensor x = in[0];
    for (int step = 0; step < 100'000; ++step) {
      x = x + in[0];
    }
    return Tensors{x};
  };
  EXPECT_THAT(run_in(Mode::compiled, chain, {ints({}, {2})})[0], IsTensor(ints({}, {200'002})));
}

}  // namespace
}  // namespace tenon::test
