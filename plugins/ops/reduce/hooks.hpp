/// Hooks for the operators that take `x` and optional `axes`, and have the attribute `keepdims`.
#pragma once

#include <tenon/plugin.hpp>

namespace tenon::reduce {

using namespace sdk;

/// A shape without the reduced axes, or with 1 in their place.
Shape reduced_shape(const Shape& x, AxisSet axes, bool keepdims);

/// The axes that a call reduces. If they are not known, the hook ends.
AxisSet reduced_axes(const ShapeContext& ctx);

/// Sets the output's shape. It returns only if the axes are known, or make no difference.
void reduction_shape(ShapeContext& ctx);

/// The shape hook of an operator that runs along the attribute `axis`, and keeps the shape.
void running_shape(ShapeContext& ctx);

/// Lets inference follow the elements of a small integer input through a reduction.
void reduce_contents(ShapeContext& ctx, Dim initial, Dim (*combine)(Dim, Dim));

/// A dtype hook: bool and the integers are converted to 64 bits, so that totals have room.
void widen_integers(DTypeContext& ctx);

/// A dtype hook: bool and the integers are converted to float32.
void real_dtype(DTypeContext& ctx);

/// Gives a value that has kept its reduced axes the output's shape.
Value without_reduced_axes(const BuildContext& ctx, Value kept);

/// Gives a value of the output's shape its reduced axes back, so that it broadcasts against `x`.
Value with_reduced_axes(const GradientContext& ctx, Value reduced);

/// Calls a reduction over the same axes as this call's, and keeps them.
Value reduce_alike(const GradientContext& ctx, const char* op, Value x);

}  // namespace tenon::reduce
