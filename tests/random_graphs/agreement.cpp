#include "agreement.hpp"

#include <algorithm>
#include <optional>
#include <set>
#include <sstream>

#include "rounding.hpp"

namespace tenon::test {
namespace {

using testing::AssertionFailure;
using testing::AssertionResult;
using testing::AssertionSuccess;

constexpr int kTrials = 7;

/// A batch ends once so many of its graphs have failed.
constexpr int kMostReports = 5;

constexpr std::array kModes = {Mode::eager, Mode::graph, Mode::compiled};

struct Outcome {
  Tensors values;
  std::optional<Error> error;
};

Outcome outcome_of(const Function& function, const Trial& trial) {
  try {
    return {.values = function.run(trial.inputs), .error = {}};
  } catch (const Error& error) {
    return {.values = {}, .error = error};
  }
}

bool is_same(const Error& left, const Error& right) {
  return left.code() == right.code() && left.op() == right.op() && left.cause() == right.cause();
}

/// Whether an error is one of a trial's, or may be a fault that lies behind one of them.
bool is_fault_of(const Trial& trial, const Error& error) {
  const auto may_raise = [&](const std::string& op) {
    return op == error.op() || op == "if" || op == "loop" || op == "scan";
  };
  return std::ranges::any_of(trial.errors, [&](const Error& own) { return is_same(own, error); }) ||
         (error.code() == ErrorCode::invalid_input &&
          std::ranges::any_of(trial.unreached, may_raise));
}

/// Inference may blame any of the nodes whose demands conflict, if it does so in every mode.
bool is_one_conflict(const std::vector<Outcome>& outcomes) {
  return std::ranges::all_of(outcomes, [&](const Outcome& outcome) {
    return outcome.error && outcome.error->code() == ErrorCode::invalid_input &&
           is_same(*outcome.error, *outcomes.front().error);
  });
}

AssertionResult agrees(const Sketch& sketch, const Trial& trial, const Outcome& outcome) {
  const std::optional<Error>& error = outcome.error;
  if (!sketch.admits(trial)) {
    return error && error->code() == ErrorCode::invalid_input
               ? AssertionSuccess()
               : AssertionFailure() << "it does not reject inputs that break their declaration";
  }
  if (trial.errors.empty()) {
    return error ? AssertionFailure() << "eager calls succeed, but it throws " << error->what()
                 : differ_by_rounding(sketch, trial, outcome.values);
  }
  if (error && is_fault_of(trial, *error)) {
    return AssertionSuccess();
  }
  return AssertionFailure() << (error ? error->what() : "it succeeds") << ", but eager calls throw "
                            << trial.errors.front().what();
}

std::string inputs_text(const Trial& trial) {
  constexpr int64_t kMostShownElements = 12;

  std::ostringstream text;
  for (const Tensor& input : trial.inputs) {
    text << "\n  " << input.shape();
    if (input.count() <= kMostShownElements) {
      text << " " << testing::PrintToString(input.to_doubles());
    }
  }
  return text.str();
}

void count_steps(const Function& function, const Trial& trial, Coverage& coverage) {
  std::vector<ValueType> types = function.graph().inputs();
  for (size_t index = 0; index < types.size(); ++index) {
    types[index].shape = trial.inputs[index].shape();
  }

  std::set<std::string> steps;
  for (const StepInfo& step : function.warm(types).steps) {
    std::string joined;
    for (const std::string& op : step.ops) {
      joined += (joined.empty() ? "" : "+") + op;
    }
    steps.insert(joined);
  }
  for (const std::string& step : steps) {
    ++coverage.steps[step];
  }
}

AssertionResult modes_agree(const Sketch& sketch, Random& random, Coverage& coverage) {
  std::vector<Function> functions;
  std::optional<Error> refusal;
  try {
    for (const Mode mode : kModes) {
      functions.push_back(runtime().compile(sketch.graph(), {.mode = mode}));
    }
  } catch (const Error& error) {
    refusal = error;
  }

  // The first trial comes again at the end, to a plan that others may have shared.
  const Trial& first = sketch.first_trial();
  for (int number = 0; number < kTrials; ++number) {
    const bool is_first = number == 0 || number + 1 == kTrials;
    const Trial trial = is_first ? first : sketch.run_trial(random.seed());
    const bool is_valid = trial.errors.empty() && sketch.admits(trial);
    ++(is_valid ? coverage.successes : coverage.failures);

    std::vector<Outcome> outcomes(kModes.size(), {.values = {}, .error = refusal});
    std::ranges::transform(functions, outcomes.begin(),
                           [&](const Function& function) { return outcome_of(function, trial); });
    if (!is_valid && is_one_conflict(outcomes)) {
      continue;
    }

    for (size_t index = 0; index < kModes.size(); ++index) {
      if (AssertionResult result = agrees(sketch, trial, outcomes[index]); !result) {
        return result << "\nin the " << name_of(kModes[index]) << " mode, in trial " << number
                      << " of" << sketch.listing() << "\non" << inputs_text(trial);
      }
    }
  }

  if (first.errors.empty() && sketch.admits(first)) {
    count_steps(functions.back(), first, coverage);
  }
  return AssertionSuccess();
}

}  // namespace

Coverage expect_modes_agree(int count, const std::function<void(Sketch&, Random&)>& fill) {
  const int first_seed = GTEST_FLAG_GET(random_seed) * count;

  Coverage coverage;
  int reports = 0;
  for (int seed = first_seed; seed < first_seed + count && reports < kMostReports; ++seed) {
    Random random(seed);
    Sketch sketch(random.seed());
    fill(sketch, random);

    if (const AssertionResult result = modes_agree(sketch, random, coverage); !result) {
      ADD_FAILURE() << "graph " << seed << ": " << result.message();
      ++reports;
    }
  }
  return coverage;
}

}  // namespace tenon::test
