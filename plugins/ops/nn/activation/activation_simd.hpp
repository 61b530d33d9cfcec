#pragma once

#include <cstdint>
#include <span>

#include "step.hpp"

namespace tenon::nn {

/// Takes adjacent elements through the steps, in place.
void activate(std::span<const Step> steps, float* elements, int64_t count);

}  // namespace tenon::nn
