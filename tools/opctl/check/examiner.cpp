#include "opctl/check/examiner.hpp"

#include <array>
#include <utility>

#include "opctl/check/example.hpp"
#include "opctl/check/parser.hpp"
#include "opctl/check/properties.hpp"
#include "opctl/check/simplify.hpp"

namespace tenon::opctl::check {
namespace {

struct Property {
  const char* name;
  bool (*check)(const Trial&);
};

/// The plainest faults come first, since they would show in the later checks too.
constexpr std::array kProperties = {
    Property{"kernel", check_kernel},
    Property{"outputs", check_outputs},
    Property{"inference", check_inference},
    Property{"strides", check_strides},
    Property{"threads", check_threads},
    Property{"decomposition", check_decomposition},
    Property{"modes", check_modes},
    Property{"fusion", check_fusion},
    Property{"devices", check_devices},
    Property{"gradient", check_gradient_shapes},
    Property{"slopes", check_gradient_values},
};

}  // namespace

void Examiner::search(const Effort& effort) {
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
  attempt(call);
}

void Examiner::shrink(const std::string& text, const std::string& property) {
  std::vector<Case> candidates = simplifications(subject_, parse_case(subject_.schema, text));
  for (size_t next = 0; next < candidates.size();) {
    const Case& call = candidates[next++];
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
    verdict.is_accepted = true;

    send_({kStepMessage, "kernel"});
    const Trial trial{subject_, call, run_case(subject_, call)};
    for (const Property& property : kProperties) {
      send_({kStepMessage, property.name});
      if (property.check(trial)) {
        passed.emplace_back(property.name);
      }
    }
  } catch (const Violation& violation) {
    verdict.violation = violation;
  } catch (const Error& error) {
    verdict.violation = Violation("outputs", "a repeated call fails: " + error.cause());
  }
  send_(passed);
  return verdict;
}

bool Examiner::attempt(const Case& call) {
  const Verdict verdict = examine(call);
  if (verdict.violation) {
    report(*verdict.violation);
  }
  return verdict.is_accepted;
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
