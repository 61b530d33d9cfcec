#pragma once

#include <string>
#include <tenon/plugin.hpp>

/// The hooks of an operator that computes a linear operator's gradient. Its last input is the
/// tensor whose gradient that is, and lends only its shape.
namespace tenon::nn {

inline void adjoint_dtype(sdk::DTypeContext& ctx) {
  ctx.set_outputs(ctx.promote(0, ctx.input_count() - 1));
}

/// Like `compute_in_float32`, but leaves the last input alone, as it may have no elements.
inline void compute_adjoint_in_float32(sdk::DecomposeContext& ctx) {
  const sdk::DType dtype = ctx.output().dtype();
  if (!sdk::kHalves.contains(dtype)) {
    return;
  }

  sdk::Values inputs = ctx.inputs();
  for (size_t index = 0; index + 1 < inputs.size(); ++index) {
    inputs[index] = ctx.call("cast", {inputs[index]}, {{"dtype", sdk::DType::float32}});
  }
  const sdk::Value result = ctx.call(std::string(ctx.op()), inputs, ctx.arguments());
  ctx.set_output(0, ctx.call("cast", {result}, {{"dtype", dtype}}));
}

}  // namespace tenon::nn
