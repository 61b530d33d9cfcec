#include <algorithm>
#include <cmath>
#include <tenon/core/deadline.hpp>
#include <tenon/core/error.hpp>
#include <tenon/core/operator.hpp>

namespace tenon {

std::optional<std::chrono::steady_clock::time_point> deadline_after(double seconds) {
  using Clock = std::chrono::steady_clock;
  if (std::isnan(seconds)) {
    throw Error(ErrorCode::invalid_input, "a timeout must be a number of seconds, not NaN");
  }

  const std::chrono::duration<double> timeout(std::max(seconds, 0.0));
  if (timeout > Clock::duration::max() / 2) {
    return std::nullopt;
  }
  return Clock::now() + std::chrono::duration_cast<Clock::duration>(timeout);
}

void Cancellation::check() const {
  if (stop.stop_requested()) {
    throw Error(ErrorCode::cancelled, "the call was cancelled");
  }
  if (deadline && std::chrono::steady_clock::now() >= *deadline) {
    throw Error(ErrorCode::cancelled, "the call is past its deadline");
  }
}

}  // namespace tenon
