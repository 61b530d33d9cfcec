#include <algorithm>
#include <array>
#include <ctime>
#include <utility>

#include "opctl/check/compare.hpp"
#include "opctl/check/filling.hpp"
#include "opctl/check/interleaving.hpp"
#include "opctl/check/judge.hpp"
#include "opctl/check/properties.hpp"
#include "opctl/check/violation.hpp"

namespace tenon::opctl::check {
namespace {

/// The form in which a kernel is prepared once, and packs what it can.
GraphForm planned_form(const Trial& trial) {
  const std::vector<size_t> data = data_inputs(trial.subject.schema, trial.call);
  return trial.has_packed && data.size() > 1 ? GraphForm{.weights = {data.begin() + 1, data.end()}}
                                             : GraphForm();
}

/// How long this thread has run.
int64_t own_nanoseconds() {
  constexpr int64_t kPerSecond = 1000000000;
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return (time.tv_sec * kPerSecond) + time.tv_nsec;
}

/// A thread's share in calling one function: its own inputs, and what they gave it alone.
class Caller {
 public:
  Caller(const Subject& subject, const Function& function, const Case& call)
      : schema_(subject.schema), function_(function), call_(call) {
    std::vector<Tensor> inputs;
    inputs.reserve(call.inputs.size());
    for (const Operand& input : call.inputs) {
      inputs.push_back(Array::of(input).tensor(subject.home));
    }
    arguments_ = arguments_for(function.graph(), schema_, inputs);
  }

  void call_alone() {
    alone_ = outcome_of([this] { return function_.run(arguments_); });
  }

  void call_repeatedly(int64_t count) noexcept {
    try {
      while (!alone_.error && std::ssize(results_) < count) {
        results_.push_back(function_.run(arguments_));
      }
    } catch (const Error& error) {
      failure_ = error;
    }
  }

  void require_undisturbed(const std::string& moment) {
    const auto fail = [&](const std::string& difference) {
      throw Violation("races", moment + ", " + difference);
    };
    if (alone_.error) {
      return;
    }
    if (failure_ && failure_->code() != ErrorCode::out_of_memory) {
      fail("it fails: " + failure_->cause());
    }

    const Evidence evidence = evidence_of(schema_, call_, Kinship::same_formula);
    for (const std::vector<Tensor>& result : std::exchange(results_, {})) {
      const Arrays outputs = *outcome_of([&] { return result; }).outputs;
      const Judgement judgement =
          judge(evidence, output_names(schema_, outputs.size()), {outputs}, {*alone_.outputs});
      if (judgement.difference) {
        fail(*judgement.difference);
      }
    }
  }

 private:
  const Schema& schema_;
  const Function& function_;
  Case call_;
  std::vector<Tensor> arguments_;
  Outcome alone_;
  std::vector<std::vector<Tensor>> results_;
  std::optional<Error> failure_;
};

void require_safe_callers(const Trial& trial) {
  // Small calls are repeated, so that many turns end within a kernel.
  constexpr int64_t kElementsPerCaller = 30000;
  constexpr int64_t kMostCalls = 40;

  const Subject& subject = trial.subject;
  const Function function = subject.runtime.compile(
      graph_of(subject.runtime, subject.op, trial.call, planned_form(trial)),
      {.mode = Mode::graph});
  std::array callers = {Caller(subject, function, trial.call),
                        Caller(subject, function, decoy_of(subject.schema, trial.call))};

  const int64_t elements = 1 + trial.call.count() + trial.outcome.outputs->front().count();
  const int64_t calls = std::clamp<int64_t>(kElementsPerCaller / elements, 1, kMostCalls);
  std::ranges::for_each(callers, &Caller::call_alone);
  for (int attempt = 0; attempt < trial.budget.race_attempts; ++attempt) {
    run_interleaved(callers.size(), attempt,
                    [&](int thread) { callers[thread].call_repeatedly(calls); });
    for (Caller& caller : callers) {
      caller.require_undisturbed("when two threads call one prepared kernel");
    }
  }
}

}  // namespace

void require_safe_first_use(const Subject& subject, const Case& call, uint64_t seed) {
  const Function function =
      subject.runtime.compile(graph_of(subject.runtime, subject.op, call), {.mode = Mode::graph});
  function.warm();
  std::array callers = {Caller(subject, function, call),
                        Caller(subject, function, decoy_of(subject.schema, call))};

  // Threads in step may both set up the same, so the second comes later with each seed.
  constexpr int64_t kDelayNanoseconds = 500000;
  run_interleaved(callers.size(), seed, [&](int thread) {
    const int64_t start =
        own_nanoseconds() + (thread * kDelayNanoseconds * static_cast<int64_t>(seed));
    while (own_nanoseconds() < start) {
    }
    callers[thread].call_repeatedly(1);
  });
  for (Caller& caller : callers) {
    caller.call_alone();
    caller.require_undisturbed("when two threads make the first calls of a kernel");
  }
}

bool Trial::is_large() const {
  constexpr int64_t kLargeInput = 8000;
  return std::ranges::any_of(call.inputs,
                             [](const Operand& input) { return input.count() >= kLargeInput; });
}

std::vector<Sharing> racing_ways(const Trial& trial) {
  std::vector<Sharing> ways;
  for (int attempt = 0; attempt < trial.budget.race_attempts; ++attempt) {
    ways.insert(ways.end(), {Sharing::interleaved, Sharing::together});
  }
  return ways;
}

bool check_threads(Trial& trial) {
  if (trial.subject.home != Device(trial.subject.runtime)) {
    return false;
  }

  std::vector<Way> ways = {{.name = "on several threads", .sharing = Sharing::backward}};
  if (trial.has_packed) {
    ways.push_back({.name = "on several threads, with constant weights",
                    .sharing = Sharing::backward,
                    .compile = CompileOptions{.mode = Mode::graph},
                    .form = planned_form(trial)});
  }

  bool compared = false;
  for (const Way& way : ways) {
    const Outcome outcome = run_case(trial.subject, trial.call, way);
    trial.has_split |= outcome.has_split;
    compared = require_agreement("threads", trial, way, outcome);
  }
  return compared;
}

bool check_races(Trial& trial) {
  const Subject& subject = trial.subject;
  if (subject.home != Device(subject.runtime) || subject.schema.side_effects ||
      !trial.outcome.outputs || trial.budget.race_attempts == 0) {
    return false;
  }

  // A small call is mostly over before a timer can interrupt it, so few of those are tried.
  const int64_t elements = trial.call.count() + trial.outcome.outputs->front().count();
  const bool is_record = elements >= 3 * trial.budget.most_raced_elements;
  trial.budget.most_raced_elements = is_record ? elements : trial.budget.most_raced_elements;
  trial.is_raced = is_record || trial.is_large();
  if (!trial.is_raced || subject.kernels.empty()) {
    return false;
  }

  // What the threads give is held against the same pieces, run one after another.
  Way way{.name = "when the workers of its loops overlap", .sharing = Sharing::backward};
  if (trial.has_packed) {
    way.compile.emplace().mode = Mode::graph;
    way.form = planned_form(trial);
  }
  if (trial.has_split) {
    Trial in_pieces{subject, trial.call, run_case(subject, trial.call, way), trial.budget};

    // The shorter a loop, the likelier that its workers miss each other, so it is raced again.
    constexpr std::clock_t kLeastTime = CLOCKS_PER_SEC / 50;
    const std::clock_t end = std::clock() + kLeastTime;
    do {
      for (const Sharing sharing : racing_ways(trial)) {
        way.sharing = sharing;
        ++way.seed;
        require_agreement("races", in_pieces, way);
      }
    } while (std::clock() < end);
  }

  require_safe_callers(trial);
  return true;
}

}  // namespace tenon::opctl::check
