#include "probed.hpp"

namespace tenon::test {
namespace {

using testing::Each;
using testing::ElementsAre;

class ManyShapes : public testing::Test {
 protected:
  ManyShapes() { probed_.runtime.load(test_plugin("core_compiling")); }

  /// A function of float32 inputs of any shape.
  Function compile(const Program& program, size_t inputs = 1) const {
    return probed_.runtime.compile(trace(program, Tensors(inputs, probed_.own(scalar(0)))));
  }

  Function compile_call(const char* op) const {
    return compile([&](const Tensors& in) { return Tensors{call(op, in)}; });
  }

  Tensor call(const char* op, const Tensors& inputs) const {
    return probed_.runtime.call(op, inputs);
  }

  Tensor ones(const Shape& shape) const { return ops::ones(probed_.runtime, shape); }

  static std::vector<double> run(const Function& function, const Tensors& inputs) {
    return function.run(inputs)[0].to_doubles();
  }

  Probed probed_;
};

TEST_F(ManyShapes, ARewriteRunsOnceForAllThatPassItsGuard) {
  const Function function = compile_call("compiling.step");
  for (int64_t size = 2; size < 40; ++size) {
    EXPECT_THAT(run(function, {ones({size})}), Each(size < 16 ? 1 : 2));
  }

  // For the first shape, and then for each side of the guard.
  EXPECT_EQ(probed_.logged["rewritten"], 3);
}

TEST_F(ManyShapes, ARewriteOrDecompositionThatNeedsANumberGetsIt) {
  for (const char* op : {"compiling.rewritten_count", "compiling.decomposed_count"}) {
    const Function function = compile_call(op);
    for (int64_t size = 1; size < 20; ++size) {
      EXPECT_THAT(run(function, {ones({size})}), Each(size));
    }
  }
}

TEST_F(ManyShapes, OnlyStepsWhoseTypesChangeArePreparedAgain) {
  const auto both = [&](const Tensors& in) {
    const Tensor twice = call("compiling.copy", {call("compiling.copy", {in[0]})});
    return Tensors{twice, call("compiling.copy", {in[1]})};
  };
  const Function function = compile(both, 2);
  run(function, {ones({2}), ones({50})});
  run(function, {ones({3}), ones({50})});

  probed_.logged.clear();
  EXPECT_THAT(run(function, {ones({4}), ones({50})}), ElementsAre(1, 1, 1, 1));
  EXPECT_EQ(probed_.logged["prepared"], 1);
}

TEST_F(ManyShapes, SizesThatWereEqualMayPartOrConflict) {
  const Function function = compile([](const Tensors& in) { return Tensors{in[0] + in[1]}; }, 2);
  for (const int64_t size : {2, 3, 4}) {
    run(function, {ones({size}), ones({size})});
  }

  EXPECT_THAT(run(function, {ones({3}), ones({1})}), ElementsAre(2, 2, 2));
  EXPECT_THAT([&] { run(function, {ones({5}), ones({6})}); }, Rejects("do not broadcast"));
}

TEST_F(ManyShapes, ANodeThatNoOutputNeedsIsCheckedForEach) {
  const Function function = compile([](const Tensors& in) {
    static_cast<void>(ops::reshape(in[0], {2, -1}));
    return Tensors{-in[0]};
  });
  for (const int64_t size : {2, 4, 6}) {
    run(function, {ones({size})});
  }
  EXPECT_THAT([&] { run(function, {ones({7})}); }, Rejects("number of elements"));
}

TEST_F(ManyShapes, ASizeMayBeAnElement) {
  const Function function =
      compile([](const Tensors& in) { return Tensors{(ops::shape(in[0]) * 3) - 10}; });
  for (int64_t size = 0; size < 8; ++size) {
    EXPECT_THAT(run(function, {ones({size, 5})}), ElementsAre((3 * size) - 10, 5));
  }
}

TEST_F(ManyShapes, AViewMayStopBeingDense) {
  const Function function = compile([](const Tensors& in) {
    return Tensors{
        ops::cumsum(ops::reshape(ops::slice(in[0], {0}, {4}, {.axes = {1}}), {-1}), {.axis = 0})};
  });
  for (const int64_t columns : {2, 3, 4, 5, 6, 3}) {
    const Tensor x = counting({2, columns});
    const int64_t kept = std::min<int64_t>(columns, 4);
    EXPECT_EQ(run(function, {probed_.own(x)}).back(), (kept * (kept - 1)) + (kept * columns));
  }
}

TEST_F(ManyShapes, ARewriteSeesHowAFoldedWeightWasMade) {
  GraphBuilder builder(probed_.runtime);
  const Tensor weight = call("compiling.widen", {builder.constant(ones({3}))});
  builder.output("y", call("compiling.add_source", {builder.input("x", DType::float32), weight}));

  EXPECT_THAT(run(probed_.runtime.compile(builder.finish()), {ones({3})}), ElementsAre(2, 2, 2));
  EXPECT_EQ(probed_.logged["made by compiling.widen"], 1);
  EXPECT_EQ(probed_.logged["widened"], 0);
}

TEST_F(ManyShapes, ABranchSeesTheConstantsThatItCapturesAndHasTheFunctionsOptions) {
  const Graph branch = trace(
      [&](const Tensors& in) { return Tensors{call("probe.twice", {call("probe.scale", in)})}; },
      {ones({}), ones({})});
  GraphBuilder builder(probed_.runtime);
  const Tensors inputs = {builder.input("which", DType::boolean),
                          builder.input("x", DType::float32), builder.constant(ones({1}) * 3)};
  builder.output(
      "y", probed_.runtime.call("if", inputs, {{"then_branch", branch}, {"else_branch", branch}}));

  const Function function = probed_.runtime.compile(builder.finish(), {.rewrite = false});
  EXPECT_THAT(run(function, {probed_.runtime.tensor(true), ones({2})}), ElementsAre(6, 6));
  EXPECT_EQ(probed_.logged["packed"], 1);
  EXPECT_EQ(probed_.logged["doubled"], 1);
}

}  // namespace
}  // namespace tenon::test
