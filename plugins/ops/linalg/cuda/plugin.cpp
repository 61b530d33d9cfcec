#include <tenon/stream_interface.h>

#include <tenon/plugin.hpp>

TENON_PLUGIN(linalg_cuda, "1.0.0", plugin,
             TENON_NEEDS_DEVICE("cuda")
                 TENON_KERNELS_YIELD TENON_JOINS_BATCHES TENON_USES("linalg layout")) {}
