#include "probed.hpp"

namespace tenon::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

std::string shape_from(const Program& program, const std::vector<PartialShape>& shapes) {
  GraphBuilder builder(runtime());
  Tensors inputs;
  for (const PartialShape& shape : shapes) {
    inputs.push_back(builder.input("in" + std::to_string(inputs.size()), DType::float32, shape));
  }
  builder.output("out", program(inputs)[0]);
  return to_string(builder.finish().infer().outputs[0].shape);
}

Tensor every_other(const Tensor& x) { return ops::slice(x, {0}, {INT64_MAX}, {.steps = {2}}); }

TEST(Inference, KeepsSizesInACanonicalForm) {
  const auto of = [](const std::vector<PartialShape>& shapes, const auto& function) {
    return shape_from([&](const Tensors& in) { return Tensors{function(in)}; }, shapes);
  };
  EXPECT_EQ(of({{"N", 12, 32}}, [](auto& in) { return ops::reshape(in[0], {-1, 384}); }),
            "(N, 384)");
  EXPECT_EQ(of({{"N"}, {"M"}}, [](auto& in) { return ops::concat({in[0], in[1], in[0]}); }),
            "(2*N + M,)");
  EXPECT_EQ(of({{"N"}, {"M"}}, [](auto& in) { return in[0] + in[1] + in[0]; }),
            "(broadcast(N, M),)");
  EXPECT_EQ(of({{"N"}, {5}}, [](auto& in) { return in[0] + in[1]; }), "(5,)");
  EXPECT_EQ(of({{"N"}}, [](auto& in) { return every_other(every_other(in[0])); }),
            "((N + 3) // 4,)");
  EXPECT_EQ(of({{"N"}}, [](auto& in) { return ops::slice(in[0], {1}, {INT64_MAX}); }),
            "(max(N - 1, 0),)");
}

TEST(Inference, FollowsSizesThroughTheElementsOfShapes) {
  const Program flatten_heads = [](const Tensors& in) {
    const Tensor leading = ops::take(ops::shape(in[0]), ints({2}, {0, 1}));
    return Tensors{ops::reshape(in[0], ops::concat({leading, ints({1}, {-1})}))};
  };
  EXPECT_EQ(shape_from(flatten_heads, {{"batch", "length", 12, 32}}), "(batch, length, 384)");
}

TEST(Inference, GivesAWeightItsShapeFromTheData) {
  const Probed probed;
  GraphBuilder builder(probed.runtime);
  const Tensor x = builder.input("x", DType::float32);
  const Tensor weight = builder.input("weight", DType::float32);
  builder.output("y", probed.runtime.call("probe.dense", {x, weight}, {{"units", 5}}));
  const Graph graph = builder.finish();

  EXPECT_THAT(graph.infer().undetermined, ElementsAre("x", "weight", "dense0"));
  const Inference inference = graph.infer({{.name = "x", .shape = {"N", 7}}});
  EXPECT_EQ(inference.inputs[1].shape, PartialShape({5, 7}));
  EXPECT_EQ(inference.outputs[0].shape, PartialShape({"N", 5}));
  EXPECT_THAT(inference.undetermined, IsEmpty());
}

TEST(Inference, GivesAStateItsBatchSizeFromItsConsumer) {
  const Probed probed;
  GraphBuilder builder(probed.runtime);
  const Tensor state =
      builder.add(probed.runtime.op("probe.fill"), {}, {{"shape", PartialShape{"?", 2}}})[0];
  const Tensor x = builder.input("x", DType::float32, {"N", 2});
  builder.output("y", probed.runtime.call("probe.same", {state, x}));
  const Graph graph = builder.finish();

  EXPECT_EQ(graph.infer().values[0].shape, PartialShape({"N", 2}));
  for (const Mode mode : {Mode::eager, Mode::graph, Mode::compiled}) {
    const Function function = probed.runtime.compile(graph, {.mode = mode});
    EXPECT_THAT(function({{"x", probed.own(counting({2, 2}))}})[0].to_doubles(),
                ElementsAre(1, 2, 3, 4));
  }
}

TEST(Inference, SaysWhichNodeFixedASizeThatConflicts) {
  const Probed probed;
  GraphBuilder builder(probed.runtime);
  const Tensor x = builder.input("x", DType::float32, {"N"});
  probed.runtime.call("probe.same", {x, probed.own(counting({3}))});
  EXPECT_THAT([&] { probed.runtime.call("probe.same", {x, probed.own(counting({4}))}); },
              Rejects("N is 3, as same0 requires"));
  EXPECT_EQ(builder.finish().node_count(), 1);
}

TEST(Inference, FindsDifferencesThatHoldForEverySize) {
  const auto stacking = [](const std::function<Tensor(const Tensor&)>& other) {
    return [other] {
      shape_from(
          [&](const Tensors& in) {
            return Tensors{ops::stack({ops::concat({in[0], in[0]}), other(in[0])})};
          },
          {{"N"}});
    };
  };
  EXPECT_THAT(stacking([](const Tensor&) { return counting({3}); }), Rejects("2*N"));
  EXPECT_THAT(stacking([](const Tensor& x) { return ops::concat({x, x, counting({1})}); }),
              Rejects("2*N + 1"));
  EXPECT_NO_THROW(stacking([](const Tensor&) { return counting({4}); })());
}

TEST(Inference, CallsASizeThatDependsOnDataUndetermined) {
  const Graph graph =
      trace([](const Tensors& in) { return Tensors{ops::nonzero(in[0])}; }, {counting({2, 3})});
  const Inference inference = graph.infer({{.name = "in0", .shape = {2, 3}}});
  EXPECT_EQ(to_string(inference.outputs[0].shape), "(2, nonzero0.size)");
  EXPECT_THAT(inference.undetermined, ElementsAre("nonzero0"));
}

TEST(Inference, LearnsNothingAboutOuterSizesFromABranch) {
  const Tensors x = {counting({3})};
  const Graph needs_three =
      trace([](const Tensors& in) { return Tensors{ops::stack({in[0], counting({3})})}; }, x);
  const Graph takes_any =
      trace([](const Tensors& in) { return Tensors{ops::stack({in[0], in[0]})}; }, x);

  GraphBuilder builder(runtime());
  const Tensor data = builder.input("x", DType::float32, {"N"});
  const Tensor flag = builder.input("flag", DType::boolean, {});
  builder.output("y", ops::if_(flag, needs_three, takes_any, {.captures = {data}})[0]);
  builder.output("z", ops::if_(flag, takes_any, takes_any, {.captures = {data}})[0]);

  const Inference inference = builder.finish().infer();
  EXPECT_EQ(inference.inputs[0].shape, PartialShape{"N"});
  EXPECT_EQ(to_string(inference.outputs[0].shape), "(2, if0[1])");
  EXPECT_EQ(inference.outputs[1].shape, PartialShape({2, "N"}));
}

TEST(Graphs, GiveThePartThatANameNeeds) {
  const Graph graph = trace([](const Tensors& in) { return Tensors{-in[0], ops::abs(in[1]) + 1}; },
                            {scalar(0), scalar(0)});
  const Graph part = graph.select({"abs0"});
  EXPECT_EQ(part.node_count(), 1);
  EXPECT_THAT(runtime().compile(part)({{"in1", scalar(-2)}})["abs0"], IsTensor(scalar(2)));
  EXPECT_THAT([&] { return graph.select({"out2"}); }, Rejects("no output or value 'out2'"));
}

TEST(Graphs, NestNoDeeperThanTheLimit) {
  const Tensors x = {scalar(1)};
  const Graph leaf = trace([](const Tensors& in) { return in; }, x);
  const auto wrap = [&](const Graph& inner) {
    return trace(
        [&](const Tensors& in) { return ops::if_(in[0] > 0, inner, leaf, {.captures = in}); }, x);
  };

  Graph nested = leaf;
  for (int level = 0; level < 64; ++level) {
    nested = wrap(nested);
  }
  EXPECT_THAT(runtime().compile(nested).run(x)[0], IsTensor(x[0]));
  EXPECT_THAT([&] { wrap(nested); }, Rejects("limit of 64"));
}

}  // namespace
}  // namespace tenon::test
