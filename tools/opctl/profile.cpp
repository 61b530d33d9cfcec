#include "opctl/profile.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <functional>
#include <system_error>

#include "generate/schema_text.hpp"
#include "opctl/terminal.hpp"

namespace tenon::opctl {

Profile::Profile(const Function& function, const NamedTensors& inputs, Seconds duration) {
  constexpr int kMostRuns = 1000;

  std::vector<ValueType> types;
  for (const auto& [name, tensor] : inputs) {
    types.push_back({name, tensor.dtype(), tensor.shape()});
  }
  const PlanInfo plan = function.warm(types);
  arena_bytes_ = plan.arena_bytes;

  std::vector<std::vector<double>> samples(plan.steps.size());
  const Clock::time_point start = Clock::now();
  for (int run = 0; run == 0 || (run < kMostRuns && Clock::now() - start < duration); ++run) {
    std::vector<std::chrono::nanoseconds> times;
    function(inputs, {.step_times = &times});
    for (size_t step = 0; step < samples.size(); ++step) {
      samples[step].push_back(Microseconds(times.at(step)).count());
    }
  }

  for (size_t step = 0; step < samples.size(); ++step) {
    const StepInfo& info = plan.steps[step];
    steps_.push_back({.info = info,
                      .label = info.ops.empty() ? "(copy)" : joined(info.ops, "+"),
                      .microseconds = quantile(samples[step], 0.5)});
    microseconds_ += steps_.back().microseconds;
  }
}

std::vector<Profile::Total> Profile::totals() const {
  std::vector<Total> totals;
  for (const Step& step : steps_) {
    auto total = std::ranges::find(totals, step.label, &Total::label);
    if (total == totals.end()) {
      total = totals.insert(total, {.label = step.label});
    }
    total->steps += 1;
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

  Table by_step({">µs", ">SHARE", "OPERATORS", "OUTPUT", "PLUGIN", "NODE"});
  for (const Step& step : steps_) {
    by_step.add({time(step.microseconds), share(step.microseconds), step.label,
                 fmt::format("{} {}", name_of(step.info.dtype), to_string(step.info.shape)),
                 step.info.plugin, step.info.node});
  }
  by_step.print();
  fmt::print("\n");

  Table by_operator({">µs", ">SHARE", ">STEPS", "OPERATORS"});
  for (const Total& total : totals()) {
    by_operator.add({time(total.microseconds), share(total.microseconds),
                     std::to_string(total.steps), total.label});
  }
  by_operator.add({time(microseconds_), share(microseconds_), std::to_string(steps_.size()),
                   fmt::format("(all, with an arena of {} bytes)", arena_bytes_)});
  by_operator.print();
}

Json Profile::json() const {
  std::vector<Json> steps;
  steps.reserve(steps_.size());
  for (const Step& step : steps_) {
    steps.push_back(Json::object({{"node", step.info.node},
                                  {"ops", step.info.ops},
                                  {"plugin", step.info.plugin},
                                  {"dtype", step.info.dtype},
                                  {"shape", step.info.shape},
                                  {"median_us", step.microseconds}}));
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
