#pragma once

#include <string>
#include <tenon/core/error.hpp>

#include "tape.hpp"

namespace tenon::train {

/// Throws an error that says which step it is about.
[[noreturn]] void fail_at(const Step& step, ErrorCode code, const std::string& cause);

/// Throws if a step has no gradient, or no longer has what its gradient needs.
void check_differentiable(const Step& step);

}  // namespace tenon::train
