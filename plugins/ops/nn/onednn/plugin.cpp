#include <tenon/plugin.hpp>

#include "conv/conv.hpp"

static_assert(tenon::nn::kOneDnnPriority == -3);

// oneDNN is large and slow to open, and only training comes to its kernel.
TENON_PLUGIN(nn_onednn, "1.0.0", plugin,
             TENON_DEFERS_KERNEL("conv_weight_gradient", "cpu", "float32", "-3")
                 TENON_KERNELS_YIELD) {}
