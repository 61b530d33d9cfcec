#pragma once

#include <span>

#include "compile/folder.hpp"
#include "compile/fusion.hpp"
#include "compile/growth.hpp"
#include "compile/schedule.hpp"

namespace tenon::detail {

/// Fills in a schedule's operands and steps: resolves views, and chooses and prepares kernels.
void lower(Program& program, Folder& folder, std::span<const Program::Id> inputs,
           std::span<const Unit> units, std::span<const Growth> growths,
           const Cancellation& cancellation, Schedule& schedule);

}  // namespace tenon::detail
