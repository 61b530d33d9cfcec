/// Gradients and parameters.
#pragma once

#include <tenon/tenon.hpp>           // IWYU pragma: export
#include <tenon/train/autograd.hpp>  // IWYU pragma: export
#include <tenon/train/closure.hpp>
#include <tenon/train/differentiate.hpp>  // IWYU pragma: export
#include <tenon/train/initializers.hpp>   // IWYU pragma: export
#include <tenon/train/parameters.hpp>     // IWYU pragma: export
