#include "compile/plan.hpp"

#include <utility>

#include "compile/arena_layout.hpp"

namespace tenon::detail {
namespace {

Plan with_arena(Plan plan) {
  const Schedule& schedule = *plan.schedule;
  plan.offsets.resize(schedule.buffers.size());

  ArenaLayout layout;
  for (const auto& [kind, buffer, donor] : schedule.turns) {
    const int64_t bytes = plan.parts[schedule.buffers[buffer].part].bytes;
    if (bytes == 0) {
      continue;
    }
    if (kind == Schedule::Turn::Kind::ends) {
      layout.give_back(plan.offsets[buffer], bytes);
    } else {
      plan.offsets[buffer] = donor == Schedule::kNone ? layout.take(bytes) : plan.offsets[donor];
    }
  }
  plan.arena_bytes = layout.bytes();
  return plan;
}

}  // namespace

Plan Plan::first_of(std::shared_ptr<const Schedule> schedule) {
  std::vector<Part> parts = schedule->parts;
  return with_arena({.schedule = std::move(schedule), .parts = std::move(parts)});
}

std::optional<Plan> Plan::fit(std::shared_ptr<const Schedule> schedule, const Numbers& numbers,
                              const Cancellation& cancellation) {
  std::vector<Part> parts = schedule->parts;
  for (const Schedule::Fitting& fitting : schedule->fittings) {
    if (fitting.fit(parts, numbers, cancellation) != fitting.outcome) {
      return std::nullopt;
    }
  }
  return with_arena({.schedule = std::move(schedule), .parts = std::move(parts)});
}

}  // namespace tenon::detail
