#include "unrolling.hpp"

#include <utility>

#include "layer.hpp"

namespace tenon::recurrent {

using namespace sdk;

namespace {

/// A longer sequence runs step by step, rather than swell a plan.
constexpr int64_t kMostPlannedSteps = 512;

Value affine(Value x, Value weights, Value bias) {
  const Value product = x.owner().call("matmul", {x, weights});
  return bias ? product + bias : product;
}

/// The lengths as a column. They are looked up among the valid ones, so that any other is an error.
Value checked_lengths(const DecomposeContext& ctx, int64_t steps) {
  const auto integer = [&](int64_t number) { return ctx.scalar(number, DType::int64); };
  const Value given = ctx.input(kLengths);
  const Value valid = ctx.call("arange", {integer(0), integer(steps + 1), integer(1)});
  const Value places =
      ctx.call("where", {ctx.call("less", {given, integer(0)}), given - (steps + 1), given});
  return ctx.call("expand_dims", {ctx.call("take", {valid, places})}, {{"axes", {1}}});
}

Value zero_state(const DecomposeContext& ctx) {
  const Value batch = ctx.call("shape", {ctx.input(kSequence)}, {{"start", 1}, {"stop", 2}});
  const Value size = ctx.call("shape", {ctx.input(kRecurrence)}, {{"start", 1}});
  return ctx.call("zeros", {ctx.call("concat", {batch, size})}, {{"dtype", ctx.output().dtype()}});
}

/// One `split` has one gradient, where a `take` for each step would have one as large for each.
Values split_by_step(const Builder& builder, Value sequence, int64_t steps) {
  return builder.add({.op = "split",
                      .inputs = {sequence},
                      .arguments = {{"count", steps}, {"axis", 0}},
                      .output_count = static_cast<int>(steps)});
}

}  // namespace

CellBuilder::CellBuilder(const DecomposeContext& ctx)
    : ctx_(ctx),
      hidden_size_(ctx.input(kRecurrence).shape()[1].value()),
      activations_(activations_of(ctx)),
      recurrence_(ctx.call("transpose", {ctx.input(kRecurrence)})) {}

Value CellBuilder::columns(Value all, int64_t first, int64_t count) const {
  const Arguments range = {{"starts", {first * hidden_size_}},
                           {"stops", {(first + count) * hidden_size_}},
                           {"axes", {-1}}};
  return all ? ctx_.call("slice", {all}, range) : all;
}

Value CellBuilder::fed_back(Value state, int64_t first, int64_t count) const {
  return affine(state, columns(recurrence_, first, count),
                columns(ctx_.input(kRecurrentBias), first, count));
}

Value CellBuilder::gate(int number, Value sum) const {
  if (ctx_.has_attr("clip")) {
    const Value limit = ctx_.scalar(ctx_.attr<double>("clip"), sum.dtype());
    sum = ctx_.call("clip", {sum, -limit, limit});
  }
  return activation(number)(sum);
}

Value CellBuilder::complement(Value sum) const {
  return activation(0).name == "sigmoid" ? gate(0, -sum) : 1 - gate(0, sum);
}

void unroll(DecomposeContext& ctx, int state_count, Advance advance) {
  compute_in_float32(ctx);
  if (ctx.has_results()) {
    return;
  }
  const int64_t steps = ctx.input(kSequence).shape()[0].value();
  if (!ctx.executes() && steps > kMostPlannedSteps) {
    return;
  }

  const CellBuilder cell(ctx);
  const Value zeros = zero_state(ctx);
  const Value lengths = ctx.input(kLengths) ? checked_lengths(ctx, steps) : Value();
  const Value driven =
      affine(ctx.input(kSequence), ctx.call("transpose", {ctx.input(kWeights)}), ctx.input(kBias));
  Values states;
  for (int input = kHidden; input < kHidden + state_count; ++input) {
    states.push_back(ctx.input(input) ? ctx.input(input) : zeros);
  }

  const Values inputs = steps > 0 ? split_by_step(ctx, driven, steps) : Values();
  Values history(steps);
  for (int64_t step = 0; step < steps; ++step) {
    ctx.check_cancelled();
    const int64_t time = ctx.attr<bool>("reverse") ? steps - 1 - step : step;
    Values next = advance(cell, ctx.call("squeeze", {inputs[time]}, {{"axes", {0}}}), states);

    // Past its end a sequence keeps its state, and gives zeros.
    history[time] = next.front();
    if (lengths) {
      const Value is_live = ctx.call("less", {ctx.scalar(time, DType::int64), lengths});
      history[time] = ctx.call("where", {is_live, next.front(), zeros});
      for (int state = 0; state < state_count; ++state) {
        next[state] = ctx.call("where", {is_live, next[state], states[state]});
      }
    }
    states = std::move(next);
  }

  ctx.set_output(kHistory, steps > 0 ? ctx.call("stack", history) : cell.columns(driven, 0));
  for (int state = 0; state < state_count; ++state) {
    ctx.set_output(kLastHidden + state, states[state]);
  }
}

}  // namespace tenon::recurrent
