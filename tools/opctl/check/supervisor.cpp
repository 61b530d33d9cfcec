#include "opctl/check/supervisor.hpp"

#include <algorithm>
#include <functional>

#include "opctl/check/examiner.hpp"
#include "opctl/check/messages.hpp"
#include "opctl/check/rewrites/examination.hpp"

namespace tenon::opctl::check {
namespace {

constexpr const char* kCrash = "crash";
constexpr const char* kHang = "hang";

/// Has a child work on a target, and gathers what it tells. A crash or hang is the last finding.
Result supervise(const Request& request, const Target& target,
                 const std::function<void(const Send&)>& work) {
  Result result{.target = target};
  std::optional<std::string> call;
  std::string step;
  const auto receive = [&](const Message& message) {
    const std::string& kind = message.at(0);
    if (kind == kCaseMessage) {
      call = message.size() > 1 ? std::optional(message[1]) : std::nullopt;
      step = target.is_rewrite ? "rewrite" : "hooks";
    } else if (kind == kStepMessage) {
      step = message.at(1);
    } else if (kind == kFindingMessage) {
      result.findings.push_back({message.at(1), message.at(2), call});
    } else if (kind == kComparedMessage) {
      ++result.compared;
    } else if (kind == kInconclusiveMessage) {
      ++result.inconclusive;
    } else if (kind == kPassMessage) {
      ++result.cases;
      std::for_each(message.begin() + 1, message.end(),
                    [&](const std::string& property) { ++result.passes[property]; });
    }
  };

  const Ending ending = run_apart(request, work, receive, request.seconds);
  if (ending.kind != Ending::Kind::finished) {
    const std::string moment = call ? "in the check of '" + step + "', " : "before any call, ";
    result.findings.push_back(
        {ending.kind == Ending::Kind::hung ? kHang : kCrash, moment + ending.description, call});
  }
  return result;
}

Result supervise_operator(const Request& request, const Target& target,
                          const std::function<void(Examiner&)>& task) {
  return supervise(request, target, [&](const Send& send) {
    const Subject subject(request.settings, target.name, target.version, request.devices);
    Examiner examiner(subject, send);
    task(examiner);
  });
}

/// Each simpler crash or hang costs a new child, and a hang the whole time limit as well.
Finding shrunk(const Request& request, const Target& target, Finding finding) {
  constexpr int kMostCrashes = 50;
  constexpr int kMostHangs = 3;

  const int most_children = finding.property == kHang ? kMostHangs : kMostCrashes;
  for (int children = 0; children < most_children; ++children) {
    const Result result = supervise_operator(request, target, [&](Examiner& examiner) {
      examiner.shrink(*finding.call, finding.property);
    });

    bool has_ended_child = false;
    for (const Finding& simpler : result.findings) {
      if (simpler.property == finding.property && simpler.call) {
        finding = simpler;
        has_ended_child = finding.property == kCrash || finding.property == kHang;
      }
    }
    if (!has_ended_child) {
      break;
    }
  }
  return finding;
}

std::vector<Finding> first_of_each_property(const std::vector<Finding>& findings) {
  std::vector<Finding> firsts;
  for (const Finding& finding : findings) {
    if (std::ranges::count(firsts, finding.property, &Finding::property) == 0) {
      firsts.push_back(finding);
    }
  }
  return firsts;
}

Result check_operator(const Request& request, const Target& target) {
  Result result = supervise_operator(request, target, [&](Examiner& examiner) {
    if (request.only_case) {
      examiner.replay(*request.only_case);
    } else {
      examiner.search(request.effort, request.plugin_names);
    }
  });

  result.findings = first_of_each_property(result.findings);
  for (Finding& finding : result.findings) {
    // The smallest case of a race is the one least likely to show it again.
    if (!request.only_case && finding.call && finding.property != "example" &&
        finding.property != "races") {
      finding = shrunk(request, target, finding);
    }
  }

  if (result.findings.empty() &&
      (request.only_case ? result.cases : result.passes["kernel"]) == 0) {
    result.findings.push_back({"untested",
                               request.only_case ? "the hooks reject this call, or it is too large"
                                                 : "no valid input was found: give it an example",
                               std::nullopt});
  }
  return result;
}

}  // namespace

Ending run_apart(const Request& request, const std::function<void(const Send&)>& work,
                 const Send& receive, double seconds) {
  if (request.is_in_process) {
    work(receive);
    return {};
  }
  return run_in_child(work, receive, seconds);
}

Result check_target(const Request& request, const Target& target) {
  Result result{.target = target};
  if (target.can_run && target.is_rewrite) {
    result = supervise(request, target,
                       [&](const Send& send) { examine_rewrite(request, target, send); });
  } else if (target.can_run) {
    result = check_operator(request, target);
  }

  result.findings.insert(result.findings.begin(), target.findings.begin(), target.findings.end());
  result.findings = first_of_each_property(result.findings);
  return result;
}

}  // namespace tenon::opctl::check
