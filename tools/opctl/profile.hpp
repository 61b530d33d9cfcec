#pragma once

#include <string>
#include <tenon/tenon.hpp>
#include <vector>

#include "opctl/json.hpp"
#include "opctl/timing.hpp"

namespace tenon::opctl {

/// The median time of each step of a plan, and of the steps inside its branches and loops.
class Profile {
 public:
  /// Runs the function for about `duration`, synchronizing after every step.
  Profile(const Function& function, const NamedTensors& inputs, Seconds duration);

  /// Prints a table of the totals by operator, and one of the steps.
  void print() const;

  [[nodiscard]] Json json() const;

  /// Writes the steps, end to end, in the format of chrome://tracing and Perfetto.
  void write_trace(const std::string& file) const;

 private:
  /// The steps inside it follow it.
  struct Step {
    StepInfo info;
    std::string label;
    int depth;

    /// In one run. The time is that of all the calls, without the steps inside.
    int64_t calls;
    double microseconds;
  };

  struct Total {
    std::string label;
    int64_t steps = 0;
    double microseconds = 0;
  };

  /// The costliest first.
  [[nodiscard]] std::vector<Total> totals() const;

  std::vector<Step> steps_;
  int64_t arena_bytes_ = 0;
  double microseconds_ = 0;
};

/// Its operators, such as "add+relu".
std::string step_label(const StepInfo& step);

/// Its node, operators, plugin, dtype and shape.
Json step_as_json(const StepInfo& step);

}  // namespace tenon::opctl
