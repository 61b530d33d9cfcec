#include "opctl/check/examiner.hpp"

#include <algorithm>
#include <array>
#include <span>
#include <string_view>
#include <utility>

#include "opctl/check/example.hpp"
#include "opctl/check/history.hpp"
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
    Property{"reads", check_reads},
    Property{"outputs", check_outputs},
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

Examiner::Examiner(const Subject& subject, const std::vector<std::string>& plugins,
                   const Send& send)
    : subject_(subject), plugins_(plugins), send_(send) {
  std::ranges::copy_if(subject.kernels, std::back_inserter(reach_.kernels),
                       [this](const KernelInfo& kernel) { return is_checked(kernel.plugin); });

  const auto is_checked_device = [&](const DeviceInfo& device) {
    return is_checked(device.plugin);
  };
  const auto is_checked_kernel = [&](const KernelInfo& kernel) {
    return is_checked(kernel.plugin) &&
           std::ranges::count(subject.other_devices, kernel.device, &Device::kind) > 0;
  };
  checks_guests_alone_ = !is_checked(subject.schema.plugin) &&
                         std::ranges::none_of(subject.runtime.devices(), is_checked_device) &&
                         std::ranges::none_of(subject.op.kernels(), is_checked_kernel);
}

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
  explore(subject_, example, effort,
          {.attempt = [this](const Case& call) { return attempt(call); },
           .announce = [this](const Case& call) { send_({kCaseMessage, text_of(call)}); },
           .reach = reach_});

  send_({kCaseMessage});
  const Watcher::Sightings& seen = subject_.watcher->seen;
  for (const KernelInfo& kernel : reach_.kernels) {
    if (const auto reason = why_passed_over(subject_.op, kernel, seen)) {
      report(Violation("choice", *reason));
    } else if (const auto lack = why_never_run(subject_.op, kernel, seen)) {
      report(Violation("untested", *lack));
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

void Examiner::race_first(const std::string& text, uint64_t seed) {
  send_({kCaseMessage, text});
  send_({kStepMessage, "races"});
  try {
    require_safe_first_use(subject_, parse_case(subject_.schema, text), seed);
  } catch (const Violation& violation) {
    report(violation);
  } catch (const Error& error) {
    report(Violation("outputs", "a call fails if it is the first: " + error.cause()));
  }
}

void Examiner::digest_twins(const std::string& text, size_t order) {
  send_({kOrdersMessage, std::to_string(order_count(subject_.schema))});
  for (const Case& twin : calls_in_order(subject_, parse_case(subject_.schema, text), order)) {
    send_({kCaseMessage, text_of(twin)});
    send_({kStepMessage, "history"});
    try {
      if (is_runnable(subject_, twin)) {
        send_({kDigestMessage, digest_of(run_case(subject_, twin))});
      }
    } catch (const Violation& violation) {
      report(violation);
    }
  }
}

bool Examiner::is_checked(const std::string& plugin) const {
  return std::ranges::count(plugins_, plugin) > 0;
}

bool Examiner::is_concerned(const Trial& trial) const {
  const auto is_served = [&] {
    return std::ranges::any_of(serving_plugins(trial),
                               [this](const std::string& plugin) { return is_checked(plugin); });
  };
  if (!checks_guests_alone_ || is_served()) {
    return true;
  }

  const std::vector<size_t> data = data_inputs(subject_.schema, trial.call);
  if (data.size() > 1 && std::ranges::any_of(reach_.kernels, &KernelInfo::may_decline)) {
    run_case(subject_, trial.call,
             {.name = "with constant weights",
              .compile = CompileOptions{.mode = Mode::graph},
              .form = {.weights = {data.begin() + 1, data.end()}}});
  }
  return is_served();
}

void Examiner::account_for(const Trial& trial) {
  if (trial.is_compared || trial.is_inconclusive) {
    send_({trial.is_inconclusive ? kInconclusiveMessage : kComparedMessage});
  }
  if (trial.is_raced && !subject_.kernels.empty()) {
    send_({kRacedMessage, std::to_string(trial.call.count())});
  }
  if (trial.has_split) {
    send_({kSplitMessage});
  }

  reach_.has_shared_loop |= trial.has_split && trial.is_large();
  for (const Watcher::Kernel& kernel : subject_.watcher->seen.serving) {
    ++reach_.case_counts[kernel];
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
    subject_.watcher->seen.serving.clear();
    Trial trial{subject_, call, run_case(subject_, call), budget_};
    const bool is_ours = is_concerned(trial);
    for (const Property& property :
         std::span(kProperties).first(is_ours ? kProperties.size() : 1)) {
      send_({kStepMessage, property.name});
      if (property.check(trial)) {
        passed.emplace_back(property.name);
      }
    }

    verdict.reception = trial.outcome.error ? Reception::rejected : Reception::taken;
    if (is_ours) {
      account_for(trial);
    } else {
      send_({kElsewhereMessage});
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
  const bool is_race =
      verdict.violation && verdict.violation->property() == std::string_view("races");
  if (verdict.violation && (!is_race || call.count() > largest_race_)) {
    report(*verdict.violation);
    largest_race_ = is_race ? call.count() : largest_race_;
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
