// Gradients through `if`, `loop` and `scan`, and a third party's operators, against closed forms.
#include <tenon/ops.hpp>
#include <tenon/train.hpp>

#include "support/folders.hpp"
#include "support/modes.hpp"

namespace tenon::test {
namespace {

using testing::ElementsAre;

/// Eagerly it records the calls. In the other modes it transforms their graph.
class ControlGradient : public EveryMode {
 protected:
  /// The gradients of the sum of all the program's results, for each floating-point input.
  static Tensors slopes(const Program& program, const Tensors& inputs) {
    if (GetParam() == Mode::eager) {
      return recorded_slopes(program)(inputs);
    }

    const Graph forward = trace(program, inputs);
    const Tensors outputs =
        runtime().compile(differentiate(forward), {.mode = GetParam()}).run(inputs);
    return {outputs.begin() + std::ssize(forward.outputs()), outputs.end()};
  }

  static Program recorded_slopes(const Program& program) {
    return [program](Tensors inputs) {
      Tensors variables;
      for (Tensor& input : inputs) {
        if (sdk::kFloats.contains(input.dtype())) {
          if (!is_tracked(input)) {
            input = detach(input);
            attach_grad(input);
          }
          variables.push_back(input);
        }
      }
      const Recording recording;
      return gradients(program(inputs), variables, {.record = true});
    };
  }
};

INSTANTIATE_TEST_SUITE_P(, ControlGradient, every_mode(), mode_name);

Tensor count(int64_t number) { return ints({}, {number}); }

/// The body of a loop whose operands are this many floats.
Graph loop_body(int operands, const Program& program) {
  Tensors inputs{count(0), runtime().tensor(true)};
  inputs.resize(inputs.size() + operands, scalar(0));
  return trace(program, inputs);
}

/// From (n, x, w): x * w^n, and the items x * w^k for each k below n.
Tensors powers(const Tensors& in) {
  const Graph body = loop_body(
      2, [](const Tensors& step) { return Tensors{step[1], step[2] * step[3], step[2]}; });
  return runtime().op("loop")(Tensors{in[0], Tensor(), in[1], in[2]},
                              {{"body", body}, {"states", 1}});
}

Tensors last_power(const Tensors& in) { return {powers(in)[0]}; }

/// From (first, digits, base): the number that they spell, and each number on the way to it.
Tensors horner(const Tensors& in) {
  const Graph body =
      trace([](const Tensors& step) { return Tensors{(step[0] * step[2]) + step[1], step[0]}; },
            Tensors(3, scalar(0)));
  return runtime().op("scan")(in, {{"body", body}, {"states", 1}});
}

TEST_P(ControlGradient, FollowsTheBranchTakenAndGivesZerosToWhatItIgnores) {
  const Program choose = [](const Tensors& in) {
    const Tensors pair(2, scalar(0));
    return runtime().op("if")(
        in, {{"then_branch", trace([](const Tensors& x) { return Tensors{x[0] * x[1]}; }, pair)},
             {"else_branch", trace([](const Tensors& x) { return Tensors{x[1]}; }, pair)}});
  };
  const Tensor x = floats({2}, {2, 3});
  EXPECT_THAT(slopes(choose, {runtime().tensor(true), x, scalar(5)}),
              ElementsAre(IsTensor(floats({2}, {5, 5})), IsTensor(scalar(5))));
  EXPECT_THAT(slopes(choose, {runtime().tensor(false), x, scalar(5)}),
              ElementsAre(IsTensor(floats({2}, {0, 0})), IsTensor(scalar(1))));
}

TEST_P(ControlGradient, ReachesALoopsStatesAndCaptures) {
  const Tensor x = floats({2}, {1, 4});
  EXPECT_THAT(slopes(last_power, {count(3), x, scalar(2)}),
              ElementsAre(IsTensor(floats({2}, {8, 8})), IsTensor(scalar(5 * 12))));

  // The sum is x * (1 + w + w^2 + w^3).
  EXPECT_THAT(slopes(powers, {count(3), x, scalar(2)}),
              ElementsAre(IsTensor(floats({2}, {15, 15})), IsTensor(scalar(5 * 17))));
}

TEST_P(ControlGradient, PassesStraightThroughZeroTrips) {
  const Tensor x = floats({2}, {1, 4});
  const Tensor ones = floats({2}, {1, 1});
  EXPECT_THAT(slopes(powers, {count(0), x, scalar(2)}),
              ElementsAre(IsTensor(ones), IsTensor(scalar(0))));
  EXPECT_THAT(slopes(horner, {x, counting({0, 2}), scalar(10)}),
              ElementsAre(IsTensor(ones), IsTensor(counting({0, 2})), IsTensor(scalar(0))));
}

TEST_P(ControlGradient, TakesAsManyTripsAsTheDataDid) {
  const Program square_past_100 = [](const Tensors& in) {
    const Graph body = loop_body(1, [](const Tensors& step) {
      const Tensor next = step[2] * step[2];
      return Tensors{next < 100, next};
    });
    return runtime().op("loop")(Tensors{Tensor(), in[0] < 100, in[0]},
                                {{"body", body}, {"states", 1}});
  };
  EXPECT_THAT(slopes(square_past_100, {scalar(2)})[0], IsTensor(scalar(8 * 128)));
  EXPECT_THAT(slopes(square_past_100, {scalar(5)})[0], IsTensor(scalar(4 * 125)));
  EXPECT_THAT(slopes(square_past_100, {scalar(200)})[0], IsTensor(scalar(1)));
}

TEST_P(ControlGradient, SeesEachStepsNumberAndIntegerStates) {
  const Program weighted = [](const Tensors& in) {
    const Graph body = trace(
        [](const Tensors& step) {
          return Tensors{step[1], step[2] * 10, ops::take(step[3], step[0]) * step[2]};
        },
        {count(0), runtime().tensor(true), count(0), scalar(0)});
    return Tensors{runtime().op("loop")(Tensors{count(3), Tensor(), count(1), in[0]},
                                        {{"body", body}, {"states", 1}})[1]};
  };
  EXPECT_THAT(slopes(weighted, {counting({4})})[0], IsTensor(floats({4}, {1, 10, 100, 0})));
}

TEST_P(ControlGradient, ReachesAScansStatesSequencesAndCaptures) {
  const Tensors inputs{scalar(1), floats({3}, {2, 3, 4}), scalar(10)};
  EXPECT_THAT(slopes([](const Tensors& in) { return Tensors{horner(in)[0]}; }, inputs),
              ElementsAre(IsTensor(scalar(1000)), IsTensor(floats({3}, {100, 10, 1})),
                          IsTensor(scalar(300 + 40 + 3))));
  EXPECT_THAT(slopes([](const Tensors& in) { return Tensors{horner(in)[1]}; }, inputs),
              ElementsAre(IsTensor(scalar(111)), IsTensor(floats({3}, {11, 1, 0})),
                          IsTensor(scalar(1 + 20 + 2))));
}

TEST_P(ControlGradient, FollowsAScansAxes) {
  const Program scale_columns = [](const Tensors& in) {
    const Graph body = trace([](const Tensors& step) { return Tensors{step[0] * step[1]}; },
                             Tensors(2, scalar(0)));
    const Tensor scaled = runtime().op("scan")(
        in, {{"body", body}, {"sequences", 2}, {"input_axes", {-1, 0}}, {"output_axes", {1}}})[0];
    return Tensors{scaled * counting({2, 3})};
  };
  EXPECT_THAT(slopes(scale_columns, {counting({2, 3}), floats({3}, {1, 10, 100})}),
              ElementsAre(IsTensor(floats({2, 3}, {0, 10, 200, 3, 40, 500})),
                          IsTensor(floats({3}, {9, 17, 29}))));
}

TEST_P(ControlGradient, PassesThroughALoopInAScan) {
  const Program nested = [](const Tensors& in) {
    const Graph body =
        trace([](const Tensors& step) { return last_power({step[1], step[0], step[2]}); },
              {scalar(0), count(0), scalar(0)});
    return runtime().op("scan")(in, {{"body", body}, {"states", 1}});
  };
  EXPECT_THAT(slopes(nested, {scalar(3), ints({3}, {1, 0, 3}), scalar(2)}),
              ElementsAre(IsTensor(scalar(16)), IsTensor(scalar(3 * 4 * 8))));
}

TEST_P(ControlGradient, HasGradientsInTurn) {
  // The slope of x * w^3 for w is 3 * x * w^2.
  const Program slope = [](const Tensors& in) {
    return Tensors{recorded_slopes(last_power)(in)[1]};
  };
  EXPECT_THAT(slopes(slope, {count(3), scalar(5), scalar(2)}),
              ElementsAre(IsTensor(scalar(12)), IsTensor(scalar(60))));
}

TEST_P(ControlGradient, LeavesOutAResultThatIsNotUsed) {
  const Program first_result = [](const Tensors& in) {
    const Graph branch =
        trace([](const Tensors& x) { return Tensors{x[0] * 2, ops::sqrt(x[0])}; }, {scalar(0)});
    return Tensors{runtime().op("if")(in, {{"then_branch", branch}, {"else_branch", branch}})[0]};
  };
  const Program last_state = [](const Tensors& in) {
    const Graph body = loop_body(
        1, [](const Tensors& step) { return Tensors{step[1], step[2] * 2, ops::sqrt(step[2])}; });
    return Tensors{
        runtime().op("loop")(Tensors{in[0], Tensor(), in[1]}, {{"body", body}, {"states", 1}})[0]};
  };
  EXPECT_THAT(slopes(first_result, {runtime().tensor(true), scalar(0)})[0], IsTensor(scalar(2)));
  EXPECT_THAT(slopes(last_state, {count(3), scalar(0)})[0], IsTensor(scalar(8)));
}

TEST_P(ControlGradient, OfABranchHasGradientsInTurn) {
  const Program cube_or_square = [](const Tensors& in) {
    const Tensors one = {scalar(0)};
    return runtime().op("if")(
        Tensors{in[0] > 0, in[0]},
        {{"then_branch", trace([](const Tensors& x) { return Tensors{x[0] * x[0] * x[0]}; }, one)},
         {"else_branch", trace([](const Tensors& x) { return Tensors{x[0] * x[0]}; }, one)}});
  };
  EXPECT_THAT(slopes(recorded_slopes(cube_or_square), {scalar(5)})[0], IsTensor(scalar(30)));
  EXPECT_THAT(slopes(recorded_slopes(cube_or_square), {scalar(-5)})[0], IsTensor(scalar(2)));
}

/// Runs `body` within one of the operators of the plugin "train_subgraphs".
Program within(const std::string& op, const Program& body) {
  runtime().load(test_plugin("train_subgraphs"));
  return [=](const Tensors& in) {
    return runtime().op("third." + op)(in, {{"body", trace(body, in)}});
  };
}

TEST_P(ControlGradient, OfAThirdPartysGraphIsWhatItsHookMakesOfIt) {
  const Tensors inputs = {count(3), floats({2}, {1, 4}), scalar(2)};
  EXPECT_THAT(slopes(within("reversed", last_power), inputs),
              ElementsAre(IsTensor(floats({2}, {-8, -8})), IsTensor(scalar(-60))));
  EXPECT_THAT(slopes(within("sealed", within("reversed", powers)), inputs),
              ElementsAre(IsTensor(floats({2}, {-15, -15})), IsTensor(scalar(-5 * 17))));
}

TEST_P(ControlGradient, OfAThirdPartysGraphHasGradientsInTurn) {
  const Program cube = [](const Tensors& in) { return Tensors{in[0] * in[0] * in[0]}; };
  EXPECT_THAT(slopes(recorded_slopes(within("sealed", cube)), {scalar(5)})[0],
              IsTensor(scalar(30)));
  EXPECT_THAT(slopes(recorded_slopes(within("reversed", cube)), {scalar(5)})[0],
              IsTensor(scalar(-30)));
}

TEST_P(ControlGradient, BlamesAThirdPartyForAValueOfAnotherGraph) {
  const Program same = [](const Tensors& in) { return in; };
  EXPECT_THAT([&] { slopes(within("straying", same), {scalar(5)}); },
              Fails(ErrorCode::plugin_fault, "of another builder"));
}

TEST(ControlGradientOfAThirdParty, MustSaveTheInputsOfItsGraph) {
  const Tensor x = scalar(5);
  attach_grad(x);
  const Recording recording;
  const Tensors results = within("forgetful", [](const Tensors& in) { return in; })({x});
  EXPECT_THAT([&] { backward(results); }, Fails(ErrorCode::plugin_fault, "declare what it saves"));
}

TEST(ControlGradientOfAGrowingState, IsEagerOnly) {
  const Graph body = loop_body(
      1, [](const Tensors& step) { return Tensors{step[1], ops::concat({step[2], step[2]})}; });
  const auto doubled = [&](const Tensor& x) {
    return runtime().op("loop")(Tensors{count(3), Tensor(), x}, {{"body", body}, {"states", 1}})[0];
  };

  const Tensor x = floats({1}, {3});
  attach_grad(x);
  {
    const Recording recording;
    backward(doubled(x));
  }
  EXPECT_THAT(grad(x), IsTensor(floats({1}, {8})));

  const auto graph_for = [&](const PartialShape& shape) {
    GraphBuilder builder(runtime());
    builder.output("y", doubled(builder.input("x", DType::float32, shape)));
    return differentiate(builder.finish());
  };
  EXPECT_THAT(
      [&] { graph_for({1}); },
      Fails(ErrorCode::unsupported, "keep their shapes, but state 0 goes from (1,) to (2,)"));
  EXPECT_THAT([&] { return runtime().compile(graph_for({"N"})).run(Tensors{x}); },
              Rejects("must keep its shape from step to step"));
}

}  // namespace
}  // namespace tenon::test
