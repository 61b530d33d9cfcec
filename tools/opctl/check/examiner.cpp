#include "opctl/check/examiner.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "opctl/check/example.hpp"
#include "opctl/check/kernel_choice.hpp"
#include "opctl/check/messages.hpp"
#include "opctl/check/parser.hpp"
#include "opctl/check/simplify.hpp"

namespace tenon::opctl::check {
namespace {

struct Property {
  const char* name;
  bool (*check)(Trial&);
};

/// The plainest faults come first, since they would show in the later checks too.
constexpr std::array kProperties = {
    Property{"kernel", check_kernel},
    Property{"outputs", check_outputs},
    Property{"reads", check_reads},
    Property{"inference", check_inference},
    Property{"joins", check_joining},
    Property{"strides", check_strides},
    Property{"replacement", check_replacement},
    Property{"decomposition", check_decomposition},
    Property{"modes", check_modes},
    Property{"weights", check_weights},
    Property{"threads", check_threads},
    Property{"fusion", check_fusion},
    Property{"races", check_races},
    Property{"devices", check_devices},
    Property{"gradient", check_gradient_shapes},
    Property{"gradient races", check_gradient_races},
    Property{"slopes", check_gradient_values},
};

}  // namespace

void Examiner::search(const Effort& effort, const std::vector<std::string>& plugins) {
  std::optional<Case> example;
  try {
    example = example_of(subject_.schema);
  } catch (const Violation& violation) {
    report(violation);
  }

  if (example) {
    check_example(*example);
  }
  explore(subject_, example, effort, [this](const Case& call) { return attempt(call); });

  send_({kCaseMessage});
  for (const KernelInfo& kernel : subject_.kernels) {
    if (std::ranges::count(plugins, kernel.plugin) > 0) {
      if (const auto reason = why_passed_over(subject_.op, kernel, subject_.watcher->seen)) {
        report(Violation("choice", *reason));
      }
    }
  }
}

void Examiner::replay(const std::string& text) {
  const Case call = parse_case(subject_.schema, text);
  try {
    const std::optional<Case> example = example_of(subject_.schema);
    if (example && text_of(*example) == text_of(call)) {
      check_example(*example);
    }
  } catch (const Violation& violation) {
    report(violation);
  }

  // A race shows only by chance.
  constexpr int kReplayedRaces = 20;
  budget_.race_attempts = kReplayedRaces;
  attempt(call);
}

void Examiner::shrink(const std::string& text, const std::string& property) {
  std::vector<Case> candidates = simplifications(subject_, parse_case(subject_.schema, text));
  for (size_t next = 0; next < candidates.size();) {
    const Case& call = candidates[next++];
    budget_ = {.race_attempts = 0};
    const std::optional<Violation> violation = examine(call).violation;
    if (violation && violation->property() == property) {
      report(*violation);
      candidates = simplifications(subject_, call);
      next = 0;
    }
  }
}

Examiner::Verdict Examiner::examine(const Case& call) {
  send_({kCaseMessage, text_of(call)});
  Verdict verdict;
  Message passed = {kPassMessage};
  try {
    if (!is_runnable(subject_, call)) {
      return verdict;
    }
    verdict.reception = Reception::taken;

    send_({kStepMessage, "kernel"});
    subject_.watcher->seen.has_guest_run = false;
    Trial trial{subject_, call, run_case(subject_, call), budget_};
    for (const Property& property : kProperties) {
      send_({kStepMessage, property.name});
      if (property.check(trial)) {
        passed.emplace_back(property.name);
      }
    }

    verdict.reception = trial.outcome.error ? Reception::rejected : Reception::taken;
    if (trial.is_compared || trial.is_inconclusive) {
      send_({trial.is_inconclusive ? kInconclusiveMessage : kComparedMessage});
    }
  } catch (const Violation& violation) {
    verdict.violation = violation;
  } catch (const Error& error) {
    verdict.violation = Violation("outputs", "a repeated call fails: " + error.cause());
  }
  send_(passed);
  return verdict;
}

Reception Examiner::attempt(const Case& call) {
  const Verdict verdict = examine(call);
  if (verdict.violation) {
    report(*verdict.violation);
  }
  return verdict.reception;
}

void Examiner::check_example(const Case& example) {
  send_({kCaseMessage, text_of(example)});
  send_({kStepMessage, "example"});
  try {
    require_stated_result(subject_, example);
  } catch (const Violation& violation) {
    report(violation);
  }
}

void Examiner::report(const Violation& violation) {
  send_({kFindingMessage, violation.property(), violation.what()});
}

}  // namespace tenon::opctl::check
