#pragma once

#include <cstdint>

namespace tenon::nn {

/// Replaces each of `best` with the item at its place, if that is greater or NaN.
void keep_greater(float* best, const float* items, int64_t count);

}  // namespace tenon::nn
