#pragma once

#include <tenon/abi.h>

#include <cstdint>
#include <tenon/core/operator.hpp>

namespace tenon::detail {

/// Runs a kernel's loop on its threads, if it has any. Where the call can be cancelled, each piece
/// runs in slices of about a millisecond, and the first check between two that fails is thrown.
void run_loop(const TenonThreads* threads, int64_t total, int64_t grain, TenonTask task,
              void* closure, const Cancellation* cancellation);

}  // namespace tenon::detail
