#pragma once

#include <chrono>
#include <optional>

namespace tenon {

/// The deadline that lies so many seconds from now, for a `Cancellation`. There is none for a time
/// too long for the clock, and NaN is rejected.
[[nodiscard]] std::optional<std::chrono::steady_clock::time_point> deadline_after(double seconds);

}  // namespace tenon
