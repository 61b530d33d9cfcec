/// An operator that only picks elements needs no adjoint of its own. Applied to the positions of
/// its input's elements, it tells where each part of the gradient belongs.
#pragma once

#include <string>
#include <tenon/plugin.hpp>

namespace tenon::selection {

/// An int64 tensor of the shape of `x`, which holds each element's row-major position.
inline sdk::Value positions_in(sdk::Value x) {
  const sdk::Builder builder = x.owner();
  const sdk::Value shape = builder.call("shape", {x});
  const sdk::Value positions =
      builder.call("arange", {builder.scalar(0, sdk::DType::int64), builder.call("prod", {shape}),
                              builder.scalar(1, sdk::DType::int64)});
  return builder.call("reshape", {positions, shape});
}

/// A tensor like `x`, in which each of `values` is added up at its row-major position.
inline sdk::Value sum_at_positions(sdk::Value x, sdk::Value positions, sdk::Value values) {
  const sdk::Builder builder = x.owner();
  const sdk::Value zeros =
      builder.call("reshape", {builder.call("zeros_like", {x})}, {{"shape", {-1}}});
  const sdk::Value sums = builder.call("scatter_add", {zeros, positions, values});
  return builder.call("reshape", {sums, builder.call("shape", {x})});
}

/// The gradient of an operator that picks elements of input 0, as its saved input 1 directs.
inline void picking_gradient(sdk::GradientContext& ctx) {
  const sdk::Value x = ctx.input(0);
  const sdk::Value picked =
      ctx.call(std::string(ctx.op()), {positions_in(x), ctx.input(1)}, ctx.arguments());
  ctx.set_gradient(0, sum_at_positions(x, picked, ctx.upstream()));
}

}  // namespace tenon::selection
