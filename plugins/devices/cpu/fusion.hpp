#pragma once

#include <tenon/sdk/kernel.hpp>

namespace tenon::cpu {

/// The fusion kernel: takes each block of the output through all the steps of a group, so that
/// inner results never leave the first-level cache.
void run_group(sdk::KernelContext& ctx);

}  // namespace tenon::cpu
