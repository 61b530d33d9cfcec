#pragma once

#include <tenon/abi.h>

#include <tenon/core/runtime_options.hpp>

namespace tenon::detail {

/// A host's pool, in the form in which kernels borrow threads. Null gives the calling thread alone.
TenonThreads lend_threads(ThreadPool* pool);

}  // namespace tenon::detail
