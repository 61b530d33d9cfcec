#pragma once

#include <cstdint>
#include <tenon/sdk/dtype.hpp>

namespace tenon::elementwise {

/// Convert between float32 and a 16-bit float, in the best instructions that the processor has.
void widen(sdk::DType half, const void* from, float* to, int64_t count);
void narrow(sdk::DType half, const float* from, void* to, int64_t count);

}  // namespace tenon::elementwise
