#pragma once

#include "conv_kernel.hpp"

namespace tenon::nn {

/// Packs a weight for gemm: a matrix with one column per filter, whose rows go tap by tap.
void pack_filter_panels(Filters filters, const float* weight, float* packed, sdk::Threads threads);

/// An input in that form.
PackedWeight filter_panels(sdk::PrepareContext& ctx, int input);

}  // namespace tenon::nn
