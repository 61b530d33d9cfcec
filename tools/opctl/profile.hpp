#pragma once

#include <string>
#include <tenon/tenon.hpp>
#include <vector>

#include "opctl/json.hpp"
#include "opctl/timing.hpp"

namespace tenon::opctl {

/// The median time of each step of a plan.
class Profile {
 public:
  /// Runs the function for about `duration`, synchronizing after every step.
  Profile(const Function& function, const NamedTensors& inputs, Seconds duration);

  /// Prints a table of the steps, and one of the totals by operator.
  void print() const;

  [[nodiscard]] Json json() const;

  /// Writes the steps, end to end, in the format of chrome://tracing and Perfetto.
  void write_trace(const std::string& file) const;

 private:
  struct Step {
    StepInfo info;
    std::string label;
    double microseconds;
  };

  struct Total {
    std::string label;
    int steps = 0;
    double microseconds = 0;
  };

  /// The costliest first.
  [[nodiscard]] std::vector<Total> totals() const;

  std::vector<Step> steps_;
  int64_t arena_bytes_ = 0;
  double microseconds_ = 0;
};

}  // namespace tenon::opctl
