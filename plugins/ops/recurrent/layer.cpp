#include "layer.hpp"

#include <string_view>

#include "activation.hpp"

namespace tenon::recurrent {

using namespace sdk;

namespace {

void layer_dtype(DTypeContext& ctx) {
  DType dtype = ctx.input(kSequence);
  for (int input = 0; input < ctx.input_count(); ++input) {
    if (input != kLengths && ctx.has_input(input)) {
      dtype = promote(dtype, ctx.input(input));
    }
  }

  for (int input = 0; input < ctx.input_count(); ++input) {
    ctx.convert_input(input, input == kLengths ? DType::int64 : dtype);
  }
  ctx.set_outputs(dtype);
}

}  // namespace

OperatorBuilder& add_layer(Plugin& plugin, const char* name, ShapeHook shape,
                           const char* usual_activations) {
  return plugin.op(name, shape, layer_dtype)
      .input("x", kFloats)
      .input("weights", kFloats)
      .input("recurrence", kFloats)
      .input("bias", kFloats)
      .optional()
      .input("recurrent_bias", kFloats)
      .optional()
      .input("lengths", DType::int32 | DType::int64)
      .optional()
      .input("hidden", kFloats)
      .optional()
      .output("history")
      .output("last_hidden")
      .attr("reverse", false)
      .attr("activations", usual_activations)
      .attr("alphas", Floats())
      .attr("betas", Floats())
      .optional_attr<double>("clip")
      .range(0);
}

Shape layer_shape(ShapeContext& ctx, int64_t gate_count, int64_t activation_count) {
  require(std::ssize(activations_of(ctx)) == activation_count, "'activations' must name ",
          activation_count);

  constexpr const char* kRecurrenceRule =
      "'recurrence' must have the axes (gates * hidden, hidden)";
  const Dim any = Dim::unknown();
  const Shape x =
      ctx.unify_input(kSequence, {any, any, any}, "'x' must have the axes (time, batch, features)");
  const Dim hidden = ctx.unify_input(kRecurrence, {any, any}, kRecurrenceRule)[1];

  const auto expect = [&](int input, const Shape& shape, const char* rule) {
    return ctx.has_input(input) ? ctx.unify_input(input, shape, rule) : shape;
  };
  const Dim rows = gate_count * hidden;
  expect(kRecurrence, {rows, hidden}, kRecurrenceRule);
  expect(kWeights, {rows, x[2]}, "'weights' must have the axes (gates * hidden, features)");
  expect(kBias, {rows}, "'bias' must have an element for each row of the weights");
  expect(kRecurrentBias, {rows}, "'recurrent_bias' must have the shape of a bias");
  expect(kLengths, {x[1]}, "'lengths' must have an element for each sequence");
  const Shape state =
      expect(kHidden, {x[1], hidden}, "'hidden' must have the axes (batch, hidden)");

  ctx.set_output(kHistory, state.with_axis(0, x[0]));
  ctx.set_output(kLastHidden, state);
  ctx.set_output(kLastCell, state);
  return state;
}

int64_t place_of_gate(const Attributes& call, char letter) {
  return static_cast<int64_t>(call.attr<std::string_view>("gates").find(letter));
}

}  // namespace tenon::recurrent
