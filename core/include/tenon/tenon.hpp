/// All that a host needs. The typed operators are in tenon/ops.hpp, or tenon/ops/<family>.hpp.
#pragma once

#include <tenon/core/error.hpp>     // IWYU pragma: export
#include <tenon/core/files.hpp>     // IWYU pragma: export
#include <tenon/core/observer.hpp>  // IWYU pragma: export
#include <tenon/core/runtime.hpp>   // IWYU pragma: export
#include <tenon/core/session.hpp>   // IWYU pragma: export
#include <tenon/core/text.hpp>      // IWYU pragma: export
