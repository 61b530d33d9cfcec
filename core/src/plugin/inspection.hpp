#pragma once

#include <tenon/core/inspector.hpp>

#include "plugin/offer.hpp"

namespace tenon::detail {

/// Drops the implementations that the inspector does not admit, and leads the calls of the other
/// kernels through it. So a runtime without one pays nothing.
void submit_to_inspector(Offer& offer, Inspector& inspector);

}  // namespace tenon::detail
