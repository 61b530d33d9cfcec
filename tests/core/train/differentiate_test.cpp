#include <tenon/ops.hpp>
#include <tenon/train.hpp>

#include "support/folders.hpp"
#include "support/modes.hpp"

namespace tenon::test {
namespace {

TEST_EVERY_MODE(Differentiate);

NamedTensors evaluate(const Graph& graph, Mode mode, const NamedTensors& inputs) {
  return runtime().compile(graph, {.mode = mode})(inputs);
}

/// y = x * scale, where x is (N, 2) and scale is (M, 2).
Graph scaling_graph() {
  GraphBuilder builder(runtime());
  const Tensor x = builder.input("x", DType::float32, {"N", 2});
  builder.output("y", x * builder.input("scale", DType::float32, {"M", 2}));
  return builder.finish();
}

TEST_P(Differentiate, GivesStackedScalarsTheirHeadGradients) {
  const Graph pair =
      trace([](const Tensors& in) { return Tensors{ops::stack(in)}; }, {scalar(0), scalar(0)});
  const Tensors out = runtime()
                          .compile(differentiate(pair, {.heads = true}), {.mode = GetParam()})
                          .run(Tensors{scalar(3), scalar(4), floats({2}, {5, 7})});
  EXPECT_THAT(out, testing::ElementsAre(IsTensor(floats({2}, {3, 4})), IsTensor(scalar(5)),
                                        IsTensor(scalar(7))));
}

TEST_P(Differentiate, LeavesBroadcastingToEachRun) {
  const Graph graph = differentiate(scaling_graph(), {.inputs = {"scale"}});
  const auto scale_gradient = [&](const Tensor& x, const Tensor& scale) {
    return evaluate(graph, GetParam(), {{"x", x}, {"scale", scale}})["scale.grad"];
  };

  const Tensor x = floats({2, 2}, {1, 2, 3, 4});
  EXPECT_THAT(scale_gradient(x, counting({2, 2})), IsTensor(x));
  EXPECT_THAT(scale_gradient(x, counting({1, 2})), IsTensor(floats({1, 2}, {4, 6})));
  EXPECT_THAT(scale_gradient(floats({0, 2}, {}), counting({1, 2})),
              IsTensor(floats({1, 2}, {0, 0})));
}

TEST_P(Differentiate, RejectsAHeadGradientThatWouldOnlyBroadcast) {
  const Graph graph = differentiate(scaling_graph(), {.heads = true});
  const NamedTensors inputs{
      {"x", counting({3, 2})}, {"scale", counting({1, 2})}, {"y.head", counting({1, 2})}};
  EXPECT_THAT([&] { evaluate(graph, GetParam(), inputs); }, Rejects("y.head"));
}

TEST_P(Differentiate, AppliesToItsOwnResultAndThroughDecompositions) {
  runtime().load(test_plugin("train_operators"));
  GraphBuilder builder(runtime());
  const Tensor x = builder.input("x", DType::float32, {"N"});
  builder.output("cube", runtime().call("test.scaled_square", {x, x}));

  const Graph twice = differentiate(differentiate(builder.finish()), {.outputs = {"x.grad"}});
  const NamedTensors out = evaluate(twice, GetParam(), {{"x", floats({2}, {2, 5})}});
  EXPECT_THAT(out["x.grad"], IsTensor(floats({2}, {12, 75})));
  EXPECT_THAT(out["x.grad.grad"], IsTensor(floats({2}, {12, 30})));
}

TEST_P(Differentiate, TracesAWholeStepOfDescent) {
  const Program step = [](const Tensors& in) {
    const Tensor weight = detach(in[0]);
    attach_grad(weight);
    const Recording recording;
    backward(ops::sum(ops::square(in[1] * weight)));
    return Tensors{weight - (0.25 * grad(weight))};
  };
  EXPECT_THAT(run(step, {floats({2}, {1, 1}), floats({1, 2}, {1, 2})})[0],
              IsTensor(floats({2}, {0.5, -1})));
}

TEST_P(Differentiate, FollowsTheBranchThatEachRunTakes) {
  const Tensors pair{scalar(0), scalar(0)};
  const Graph cube = trace([](const Tensors& in) { return Tensors{in[0] * in[0] * in[0]}; }, pair);
  const Graph product = trace([](const Tensors& in) { return Tensors{in[0] * in[1]}; }, pair);
  const Program derivatives = [&](const Tensors& in) {
    const Tensors inputs{in[0], detach(in[1]), detach(in[2])};
    attach_grad(inputs[1]);
    attach_grad(inputs[2]);
    const Recording recording;
    const Tensors chosen =
        runtime().op("if")(inputs, {{"then_branch", cube}, {"else_branch", product}});
    const Tensors slopes = gradients(chosen, {inputs[1], inputs[2]}, {.record = true});
    return Tensors{ops::stack({slopes[0], slopes[1], gradients({slopes[0]}, {inputs[1]})[0]})};
  };

  EXPECT_THAT(run(derivatives, {runtime().tensor(true), scalar(3), scalar(5)})[0],
              IsTensor(floats({3}, {27, 0, 18})));
  EXPECT_THAT(run(derivatives, {runtime().tensor(false), scalar(3), scalar(5)})[0],
              IsTensor(floats({3}, {5, 3, 0})));
}

TEST(DifferentiateNames, WhatItCannotDifferentiate) {
  EXPECT_THAT([] { return differentiate(scaling_graph(), {.inputs = {"scales"}}); },
              Rejects("no input 'scales'; did you mean 'scale'?"));

  runtime().load(test_plugin("train_operators"));
  GraphBuilder builder(runtime());
  builder.input("count", DType::int64);
  builder.output("y", runtime().call("test.opaque", {builder.input("x", DType::float32)}));
  const Graph graph = builder.finish();
  EXPECT_THAT([&] { return differentiate(graph, {.inputs = {"count"}}); },
              Rejects("input 'count' has dtype int64"));
  EXPECT_THAT([&] { return differentiate(graph); }, Fails(ErrorCode::unsupported, "test.opaque"));
}

}  // namespace
}  // namespace tenon::test
