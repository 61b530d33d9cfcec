#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "compile/schedule.hpp"

namespace tenon::detail {

/// A schedule with its parts and its arena laid out for one set of input shapes. It never changes.
struct Plan {
  /// For the shape that the schedule was made for.
  static Plan first_of(std::shared_ptr<const Schedule> schedule);

  /// For another shape, unless a part comes out otherwise than the schedule relies on.
  static std::optional<Plan> fit(std::shared_ptr<const Schedule> schedule, const Numbers& numbers,
                                 const Cancellation& cancellation);

  [[nodiscard]] const Part& operand(Schedule::Id id) const {
    return parts[schedule->operands[id].part];
  }

  /// Null for a step that is none.
  [[nodiscard]] const Kernel* kernel(const Schedule::Step& step) const {
    return step.kernel == Schedule::kNone ? nullptr : parts[step.kernel].kernel.get();
  }

  std::shared_ptr<const Schedule> schedule;
  std::vector<Part> parts;

  /// Per buffer, where it lies if it is in the arena.
  std::vector<int64_t> offsets = {};
  int64_t arena_bytes = 0;
};

}  // namespace tenon::detail
