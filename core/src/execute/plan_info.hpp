#pragma once

#include <tenon/core/function.hpp>

#include "compile/plan.hpp"

namespace tenon::detail {

/// Without its sources.
StepInfo describe_step(const Plan& plan, const Schedule::Step& step);

PlanInfo describe_plan(const Plan& plan);

}  // namespace tenon::detail
