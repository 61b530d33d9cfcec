/// What updates share. Their inputs are a weight, its gradient, some states of the same shape, and
/// then numbers of rank 0. Their outputs are the new weight and states.
#pragma once

#include <numerics/precision.hpp>
#include <tenon/plugin.hpp>

namespace tenon::optim {

/// The input that an output replaces.
inline int input_replaced_by(int output) { return output == 0 ? 0 : output + 1; }

inline void update_shape(sdk::ShapeContext& ctx) {
  const int tensors = ctx.output_count() + 1;
  for (int input = tensors; input < ctx.input_count(); ++input) {
    ctx.unify_input(input, sdk::Shape{}, "a learning rate or step must have rank 0");
  }

  int ranked = 0;
  while (ranked + 1 < tensors && !ctx.has_rank(ranked)) {
    ++ranked;
  }
  sdk::Shape shape = ctx.input(ranked);
  for (int input = 0; input < tensors; ++input) {
    shape = ctx.unify_input(input, shape, "the weight, gradient and states must have one shape");
  }
  for (int output = 0; output < ctx.output_count(); ++output) {
    ctx.set_output(output, shape);
  }
}

inline void update_dtype(sdk::DTypeContext& ctx) {
  for (int output = 0; output < ctx.output_count(); ++output) {
    ctx.set_output(output, ctx.input(input_replaced_by(output)));
  }
}

using numerics::in_dtype;

/// An input in the dtype that the update is computed in: the weight's, but at least float32.
inline sdk::Value widened(const sdk::DecomposeContext& ctx, int input) {
  return in_dtype(ctx.input(input), promote(ctx.input(0).dtype(), sdk::DType::float32));
}

inline void set_updated(sdk::DecomposeContext& ctx, const sdk::Values& updated) {
  for (int output = 0; output < ctx.output_count(); ++output) {
    ctx.set_output(output, in_dtype(updated[output], ctx.output(output).dtype()));
  }
}

}  // namespace tenon::optim
