#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>
#include <vector>

namespace tenon::opctl {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;
using Milliseconds = std::chrono::duration<double, std::milli>;
using Microseconds = std::chrono::duration<double, std::micro>;

/// The sample that has this fraction of the others below it. It reorders the samples, of which
/// there must be at least one.
inline double quantile(std::vector<double>& samples, double fraction) {
  const auto place =
      samples.begin() + std::lround(fraction * static_cast<double>(samples.size() - 1));
  std::nth_element(samples.begin(), place, samples.end());
  return *place;
}

}  // namespace tenon::opctl
