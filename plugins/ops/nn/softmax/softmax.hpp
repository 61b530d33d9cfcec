#pragma once

#include <tenon/plugin.hpp>

#include "softmax_simd.hpp"

/// What softmax and log_softmax share.
namespace tenon::nn {

void softmax_shape(sdk::ShapeContext& ctx);

/// The sums along the call's axis, which stays with size 1.
sdk::Value sum_along_axis(const sdk::BuildContext& ctx, sdk::Value value);

/// The input less its maxima along the call's axis, so that its powers cannot overflow.
sdk::Value shifted_input(const sdk::BuildContext& ctx);

/// The kernel for dense float32 and float64.
void compute_softmax(sdk::KernelContext& ctx, SoftmaxResult result);

}  // namespace tenon::nn
