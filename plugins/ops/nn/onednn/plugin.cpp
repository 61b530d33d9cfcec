#include <tenon/plugin.hpp>

#include "conv/conv.hpp"

// oneDNN is large and slow to open, and most networks never come to these kernels.
#define DEFERRED(op) TENON_DEFERS_KERNEL(op, "cpu", "float32", "-3")
static_assert(tenon::nn::kOneDnnPriority == -3);

TENON_PLUGIN(nn_onednn, "1.0.0", plugin,
             DEFERRED("conv") DEFERRED("conv_input_gradient") DEFERRED("conv_weight_gradient")) {}
