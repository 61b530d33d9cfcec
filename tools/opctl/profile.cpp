#include "opctl/profile.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <functional>
#include <system_error>
#include <utility>

#include "generate/schema_text.hpp"
#include "opctl/made_inputs.hpp"
#include "opctl/terminal.hpp"

namespace tenon::opctl {
namespace {

/// What a step took in one run, in all its calls.
struct StepTally {
  StepInfo info;
  int64_t calls = 1;

  /// Without the steps inside it.
  double microseconds = 0;
  std::vector<StepTally> inner = {};

  /// The same from each run, if this tally is the first run's.
  std::vector<double> samples = {};
};

/// The steps of a subgraph are told apart by name, as its plan may differ from call to call.
StepTally* find_tally(std::vector<StepTally>& tallies, const StepInfo& step) {
  const auto found = std::ranges::find_if(tallies, [&step](const StepTally& tally) {
    return tally.info.node == step.node && tally.info.ops == step.ops;
  });
  return found == tallies.end() ? nullptr : &*found;
}

void add_tally(std::vector<StepTally>& tallies, StepTally addition) {
  StepTally* same = find_tally(tallies, addition.info);
  if (same == nullptr) {
    tallies.push_back(std::move(addition));
    return;
  }

  same->calls += addition.calls;
  same->microseconds += addition.microseconds;
  for (StepTally& inner : addition.inner) {
    add_tally(same->inner, std::move(inner));
  }
}

/// One tally for each step of the plan.
std::vector<StepTally> tally_one_run(const Function& function, const NamedTensors& inputs) {
  /// The steps that have ended at one depth, and the time that they and their tallying took.
  struct Level {
    std::vector<StepTally> steps;
    Clock::duration time = {};
  };
  std::vector<Level> levels(1);

  const auto on_step = [&levels](TimedStep step) {
    const Clock::time_point start = Clock::now();
    const size_t depth = step.depth;
    levels.resize(std::max(levels.size(), depth + 2));
    Level inside = std::exchange(levels[depth + 1], {});
    StepTally tally{.info = std::move(step.info),
                    .microseconds = std::max(Microseconds(step.time - inside.time).count(), 0.0),
                    .inner = std::move(inside.steps)};
    if (depth == 0) {
      levels[0].steps.push_back(std::move(tally));
    } else {
      add_tally(levels[depth].steps, std::move(tally));
    }
    levels[depth].time += step.time + (Clock::now() - start);
  };
  function(inputs, {.on_step = on_step});
  return std::move(levels[0].steps);
}

void add_samples(StepTally& first, const StepTally& later) {
  first.samples.push_back(later.microseconds);
  for (const StepTally& inner : later.inner) {
    if (StepTally* same = find_tally(first.inner, inner.info)) {
      add_samples(*same, inner);
    }
  }
}

}  // namespace

std::string step_label(const StepInfo& step) {
  return step.ops.empty() ? "(copy)" : joined(step.ops, "+");
}

Json step_as_json(const StepInfo& step) {
  return Json::object({{"node", step.node},
                       {"ops", step.ops},
                       {"plugin", step.plugin},
                       {"dtype", step.dtype},
                       {"shape", step.shape}});
}

Profile::Profile(const Function& function, const NamedTensors& inputs, Seconds duration)
    : arena_bytes_(function.warm(types_of_tensors(inputs)).arena_bytes) {
  constexpr int kMostRuns = 1000;

  std::vector<StepTally> tallies;
  const Clock::time_point start = Clock::now();
  for (int run = 0; run == 0 || (run < kMostRuns && Clock::now() - start < duration); ++run) {
    const std::vector<StepTally> latest = tally_one_run(function, inputs);
    if (run == 0) {
      tallies = latest;
    }
    for (size_t step = 0; step < tallies.size(); ++step) {
      add_samples(tallies[step], latest.at(step));
    }
  }

  const auto list = [this](const auto& recurse, std::vector<StepTally>& level, int depth) -> void {
    for (StepTally& tally : level) {
      steps_.push_back({.info = tally.info,
                        .label = step_label(tally.info),
                        .depth = depth,
                        .calls = tally.calls,
                        .microseconds = quantile(tally.samples, 0.5)});
      microseconds_ += steps_.back().microseconds;
      recurse(recurse, tally.inner, depth + 1);
    }
  };
  list(list, tallies, 0);
}

std::vector<Profile::Total> Profile::totals() const {
  std::vector<Total> totals;
  for (const Step& step : steps_) {
    auto total = std::ranges::find(totals, step.label, &Total::label);
    if (total == totals.end()) {
      total = totals.insert(total, {.label = step.label});
    }
    total->steps += step.calls;
    total->microseconds += step.microseconds;
  }
  std::ranges::sort(totals, std::greater(), &Total::microseconds);
  return totals;
}

void Profile::print() const {
  const auto time = [](double microseconds) { return fmt::format("{:.1f}", microseconds); };
  const auto share = [this](double microseconds) {
    return fmt::format("{:.1f}%", microseconds_ > 0 ? 100 * microseconds / microseconds_ : 0);
  };

  Table by_operator({">µs", ">SHARE", ">STEPS", "OPERATORS"});
  int64_t calls = 0;
  for (const Total& total : totals()) {
    by_operator.add({time(total.microseconds), share(total.microseconds),
                     std::to_string(total.steps), total.label});
    calls += total.steps;
  }
  by_operator.add({time(microseconds_), share(microseconds_), std::to_string(calls),
                   fmt::format("(all, with an arena of {} bytes)", arena_bytes_)});
  by_operator.print();
  fmt::print("\n");

  Table by_step({">µs", ">SHARE", "OPERATORS", "OUTPUT", "PLUGIN", "NODE"});
  for (const Step& step : steps_) {
    const std::string repeats = step.calls == 1 ? "" : fmt::format(" ({} times)", step.calls);
    by_step.add({time(step.microseconds), share(step.microseconds),
                 fmt::format("{:{}}{}{}", "", 2 * step.depth, step.label, repeats),
                 type_label(step.info.dtype, step.info.shape), step.info.plugin, step.info.node});
  }
  by_step.print();
}

Json Profile::json() const {
  std::vector<Json> steps;
  steps.reserve(steps_.size());
  for (const Step& step : steps_) {
    Json& json = steps.emplace_back(step_as_json(step.info));
    json.set("depth", step.depth);
    json.set("calls", step.calls);
    json.set("median_us", step.microseconds);
  }

  std::vector<Json> operators;
  for (const Total& total : totals()) {
    operators.push_back(Json::object(
        {{"name", total.label}, {"steps", total.steps}, {"total_us", total.microseconds}}));
  }
  return Json::object({{"arena_bytes", arena_bytes_}, {"steps", steps}, {"operators", operators}});
}

void Profile::write_trace(const std::string& file) const {
  std::vector<Json> events;
  double start = 0;
  for (const Step& step : steps_) {
    const Json details = Json::object({{"node", step.info.node}, {"shape", step.info.shape}});
    events.push_back(Json::object({{"name", step.label},
                                   {"cat", step.info.plugin},
                                   {"ph", "X"},
                                   {"pid", 0},
                                   {"tid", 0},
                                   {"ts", start},
                                   {"dur", step.microseconds},
                                   {"args", details}}));
    start += step.microseconds;
  }

  const std::string text = Json::object({{"traceEvents", events}}).text() + '\n';

  // Replacing the file that stdout goes to would lose the report.
  std::error_code ignored;
  if (std::filesystem::equivalent(file, "/dev/stdout", ignored)) {
    fmt::print("{}", text);
  } else {
    write_file(file, text);
  }
}

}  // namespace tenon::opctl
