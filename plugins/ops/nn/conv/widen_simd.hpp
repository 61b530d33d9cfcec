#pragma once

#include <cstdint>
#include <tenon/sdk/dtype.hpp>

namespace tenon::nn {

/// Converts adjacent 16-bit floats of a dtype to float32.
void widen_weights(sdk::DType half, const void* from, int64_t count, float* to);

}  // namespace tenon::nn
