/// All that a plugin of operators, kernels or rewrites needs. See also device.hpp and format.hpp.
#pragma once

#include <tenon/sdk/registration.hpp>  // IWYU pragma: export
#include <tenon/sdk/strided_loop.hpp>  // IWYU pragma: export
#include <tenon/sdk/workspace.hpp>     // IWYU pragma: export
