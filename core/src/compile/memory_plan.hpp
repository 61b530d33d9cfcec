#pragma once

#include "compile/plan.hpp"

namespace tenon::detail {

/// Decides where each buffer of a lowered plan lies, and when each held tensor is let go.
void plan_memory(Plan& plan);

}  // namespace tenon::detail
