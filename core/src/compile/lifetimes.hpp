#pragma once

#include "compile/schedule.hpp"

namespace tenon::detail {

/// Decides which buffers lie in the arena, when each begins and ends, and which take another's
/// place.
void settle_lifetimes(Schedule& schedule);

}  // namespace tenon::detail
