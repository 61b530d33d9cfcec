#include <algorithm>
#include <cstdint>
#include <optional>
#include <tenon/plugin.hpp>
#include <utility>
#include <vector>

#include "body.hpp"
#include "steps_gradient.hpp"

namespace tenon::control {
namespace {

/// The call's inputs are (limit, condition, states..., captures...), and the body's are the same
/// with the step's number first. The body's results are (condition, states..., items...).
constexpr int kLimit = 0;
constexpr int kCondition = 1;
constexpr int kFirstState = 2;

int64_t loop_result_count(const Attributes& attributes) {
  const int count = attributes.attr<Subgraph>("body").output_count() - 1;
  require(count >= attributes.attr<int64_t>("states"),
          "the body must give a condition and each state");
  return count;
}

void loop_dtype(DTypeContext& ctx) {
  const auto states = ctx.attr<int>("states");
  require(states <= ctx.input_count() - kFirstState, "each state needs a first value");

  std::vector<DType> inputs = {DType::int64, DType::boolean};
  for (int input = kFirstState; input < ctx.input_count(); ++input) {
    inputs.push_back(ctx.input(input));
  }
  const std::vector<DType> results = ctx.infer(ctx.attr<Subgraph>("body"), inputs);
  require(results.front() == DType::boolean, "the body's first result must be a bool");
  require_same_dtypes(std::span(inputs).subspan(kFirstState, states),
                      std::span(results).subspan(1));
  for (int output = 0; output < ctx.output_count(); ++output) {
    ctx.set_output(output, results[output + 1]);
  }
}

/// The only element of the limit or the condition.
Dim control_value(ShapeContext& ctx, int input, int64_t if_absent) {
  if (!ctx.has_input(input)) {
    return if_absent;
  }
  for (const Dim size : ctx.partial_input(input).value_or(Shape{})) {
    ctx.unify(size, 1, "'limit' and 'condition' must have one element each");
  }
  return ctx.has_contents(input) ? ctx.integers(input)[0] : Dim::unknown();
}

/// Makes a state's shape hold for one more value, and returns whether that changed it.
bool generalize(PartialShape& shape, const PartialShape& other) {
  const PartialShape common = common_shape(shape, other);
  const bool has_changed =
      shape && (!common || !std::ranges::equal(*shape, *common, {}, &Dim::raw, &Dim::raw));
  shape = common;
  return has_changed;
}

void loop_shape(ShapeContext& ctx) {
  const auto states = ctx.attr<int>("states");
  const Dim limit = control_value(ctx, kLimit, INT64_MAX);
  const Dim condition = control_value(ctx, kCondition, 1);
  const bool surely_runs = surely_less(0, limit) && condition.is(1);

  std::vector<ShapeContext::SubgraphInput> inputs = {{DType::int64, Shape{}},
                                                     {DType::boolean, Shape{}}};
  for (int input = kFirstState; input < ctx.input_count(); ++input) {
    inputs.push_back(ctx.forward(input));
    inputs.back().contents = input < kFirstState + states ? nullptr : inputs.back().contents;
  }

  // A state may change its shape. Each pass forgets a size or a rank, so this ends.
  std::optional<std::vector<PartialShape>> results;
  for (bool has_changed = true; has_changed;) {
    results = ctx.infer(ctx.attr<Subgraph>("body"), inputs, surely_runs);
    has_changed = false;
    for (int state = 0; results && state < states; ++state) {
      has_changed |= generalize(inputs[kFirstState + state].shape, (*results)[state + 1]);
    }
  }

  const Dim steps = ctx.data_dependent_size(ctx.has_input(kLimit) ? max(limit, 0) : Dim::unknown());
  for (int output = 0; output < ctx.output_count(); ++output) {
    if (output < states && inputs[kFirstState + output].shape) {
      ctx.set_output(output, *inputs[kFirstState + output].shape);
    } else if (output >= states && results && (*results)[output + 1]) {
      ctx.set_output(output, (*results)[output + 1]->with_axis(0, steps));
    }
  }
}

bool is_set(Value condition) {
  const TensorView flag = condition.read();
  require(flag.count() == 1, "the body's condition must have one element");
  return flag.item<bool>();
}

/// It needs each step's condition, so in a plan it declines and is called in each run.
void loop_decompose(DecomposeContext& ctx) {
  if (!ctx.executes()) {
    return;
  }

  const auto states = ctx.attr<int>("states");
  const int64_t limit = ctx.input(kLimit) ? ctx.input(kLimit).integers()[0] : INT64_MAX;
  bool goes_on = !ctx.input(kCondition) || is_set(ctx.input(kCondition));
  Values inputs = ctx.inputs();
  inputs.resize(std::max(ctx.input_count(), kFirstState));
  inputs[kCondition] = ctx.scalar(true, DType::boolean);

  std::vector<Values> items(ctx.output_count());
  for (int64_t step = 0; step < limit && goes_on; ++step) {
    ctx.check_cancelled();
    inputs[0] = ctx.scalar(step, DType::int64);
    const Values results = ctx.call_graph(ctx.attr<Subgraph>("body"), inputs);
    goes_on = is_set(results[0]);
    ctx.release(inputs[0]);
    ctx.release(results[0]);

    for (int state = 0; state < states; ++state) {
      const Value old = std::exchange(inputs[kFirstState + state], results[state + 1]);
      ctx.release(step > 0 ? old : Value());
    }
    for (int output = states; output < ctx.output_count(); ++output) {
      items[output].push_back(results[output + 1]);
    }
  }

  for (int output = 0; output < ctx.output_count(); ++output) {
    ctx.set_output(output, output < states ? inputs[kFirstState + output]
                                           : stack_items(ctx, output, items[output], 0));
  }
}

void loop_gradient(GradientContext& ctx) {
  steps_gradient(ctx, {.body = ctx.attr<Subgraph>("body"),
                       .control_inputs = {DType::int64, DType::boolean},
                       .control_results = 1,
                       .states = ctx.attr<int>("states")});
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("loop", loop_shape, loop_dtype)
      .doc(
          "Runs a body from (step, condition, states, captures) to (condition, states, items) "
          "while "
          "the condition holds, and gives the last states and the stacked items.")
      .example(
          "9, true, [1., 5.], states=1, "
          "body=graph(int64 step, bool go, x) { less(step, 1), add(x, x), x }",
          "[4., 20.], [[1., 5.], [2., 10.]]")
      .contents_input("limit", DType::int64)
      .optional()
      .contents_input("condition", DType::boolean)
      .optional()
      .variadic_input("operands")
      .optional()
      .variadic_output("results", loop_result_count)
      .required_attr<Subgraph>("body")
      .attr("states", 0)
      .range(0)
      .data_dependent()
      .decompose(loop_decompose)
      .gradient(loop_gradient, {"limit", "condition", "operands"});
}

}  // namespace tenon::control
